/*
 * Bytes on their way to a recording's numbered files. Those who add them never wait for the disk:
 * a thread writes them, and deletes the oldest files to stay under the cap.
 *
 * The functions that add or ask need spool_lock().
 */
#ifndef KBLAME_RECORDER_SPOOL_H
#define KBLAME_RECORDER_SPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LASTING_FILE = 0 // Never deleted.
};

void spool_lock(void);
void spool_unlock(void);

/** Start the thread, for files named STEM.NUMBER.kbrec. Takes @p stem, which it will free. */
int spool_start(char *stem, uint64_t max_bytes);

/** False before spool_start(), in a forked child, and after a failure. */
bool spool_is_running(void);
bool spool_has_failed(void);
/** Whether so much is waiting that new records should be dropped. */
bool spool_is_full(void);
/** Whether someone has deleted @p file, so that its records must go to a new one. */
bool spool_has_lost(uint32_t file);

/** @return Room for up to @p count more bytes of @p file, or NULL once the spool has failed. */
uint8_t *spool_reserve(uint32_t file, bool begins_file, size_t count);
/** Keep the first @p count of them. */
void spool_commit(uint32_t file, size_t count);

/** Warn, and record nothing more. */
void spool_fail(int error);

/* These take the lock themselves. */

/** Have the thread call @p tick every second, before it writes. */
void spool_set_tick(void (*tick)(void));
/** Write all that is waiting. */
void spool_flush(void);

#endif
