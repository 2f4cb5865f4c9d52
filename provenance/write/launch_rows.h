/* `report --by launch`. */
#ifndef KBLAME_WRITE_LAUNCH_ROWS_H
#define KBLAME_WRITE_LAUNCH_ROWS_H

#include "model/filter.h"
#include "write/sheet.h"

/* Sets the sheet's columns and begins it. */
void launch_rows_begin(struct sheet *sheet);
void launch_rows_add(struct sheet *sheet, const struct attribution *attribution,
                     const struct filter *filter);

#endif
