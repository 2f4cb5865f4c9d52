/* Listing folders. */
#ifndef KBLAME_BASE_FOLDER_H
#define KBLAME_BASE_FOLDER_H

#include "base/error.h"

struct paths {
    ARRAY(char *) list;
};

void paths_add(struct paths *paths, const char *path);
void paths_deinit(struct paths *paths);

bool is_folder(const char *path);
bool is_same_file(const char *a, const char *b);

/* Add the files in `folder`, and in folders up to `depth` below it, in natural order
 * (rank-2 before rank-10). Hidden ones are left out. */
MUST_USE struct error *folder_list(const char *folder, int depth, struct paths *paths);

#endif
