/* Rows and columns, printed as a table, CSV or JSON. */
#ifndef KBLAME_WRITE_SHEET_H
#define KBLAME_WRITE_SHEET_H

#include <stdio.h>

#include "base/buffer.h"

enum sheet_format {
    SHEET_TABLE,
    SHEET_CSV,
    SHEET_JSON, // A list with an object per row.
};

#define SHEET_FORMATS "table csv json"

enum column_type {
    COLUMN_TEXT,
    COLUMN_PATH, // Text whose end matters most when a table must shorten it.
    COLUMN_KERNEL,
    COLUMN_NUMBER,
};

enum column_use {
    USE_ALWAYS,
    USE_IF_ROOM, // A table that is too wide drops these, from the right.
    USE_IN_DATA, // Too much for a person.
    USE_IN_TABLE,
    USE_NEVER, // Its cells are still added, and ignored.
};

struct column {
    const char *name;
    enum column_type type;
    enum column_use use;
};

static inline enum column_use use_if(bool wanted, enum column_use use)
{
    return wanted ? use : USE_NEVER;
}

struct sheet {
    FILE *file;
    enum sheet_format format;
    size_t width; // That a table must fit; 0 for any.
    const struct column *columns;
    size_t column_count;
    // Private.
    size_t cell_count;
    bool row_begun;
    struct buffer text;
    ARRAY(size_t) cell_ends;
};

/* Fill in the public fields, begin, add the cells row by row, and end. CSV and JSON are printed
 * as they come; a table waits to see its widths. */
void sheet_begin(struct sheet *sheet);
void sheet_add(struct sheet *sheet, struct slice text); // An empty number is JSON's null.
void sheet_add_integer(struct sheet *sheet, int64_t number);
void sheet_add_if_known(struct sheet *sheet, int32_t number); // Empty if negative.
void sheet_add_time(struct sheet *sheet, int64_t ns);
void sheet_add_duration(struct sheet *sheet, int64_t ns); // A table rounds it.
void sheet_add_share(struct sheet *sheet, int64_t part, int64_t whole);
void sheet_end(struct sheet *sheet); // It can then begin again.

/* Print a line of prose, broken at spaces to fit `width` unless that is 0. */
__attribute__((format(printf, 3, 4))) void print_wrapped(FILE *file, size_t width,
                                                         const char *format, ...);
/* Append printable `text`, cut to `width` characters unless that is 0. */
void add_shortened(struct buffer *line, struct slice text, enum column_type type, size_t width);

#endif
