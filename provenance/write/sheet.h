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

enum column_type {
    COLUMN_TEXT,
    COLUMN_PATH, // Text whose end matters most when a table must shorten it.
    COLUMN_NUMBER,
};

struct column {
    const char *name;
    enum column_type type;
    bool not_in_table; // Too much for a person.
};

struct sheet {
    FILE *file;
    enum sheet_format format;
    size_t width; // That a table must fit; 0 for any.
    const struct column *columns;
    size_t column_count;
    // Private.
    size_t cell_count;
    struct buffer text;
    ARRAY(size_t) cell_ends;
};

/* Fill in the public fields, begin, add the cells row by row, and end. CSV and JSON are printed
 * as they come; a table waits to see its widths. */
void sheet_begin(struct sheet *sheet);
void sheet_add(struct sheet *sheet, struct slice text); // An empty number is JSON's null.
void sheet_add_integer(struct sheet *sheet, int64_t number);
void sheet_add_time(struct sheet *sheet, int64_t ns);
void sheet_add_share(struct sheet *sheet, int64_t part, int64_t whole);
void sheet_end(struct sheet *sheet);

#endif
