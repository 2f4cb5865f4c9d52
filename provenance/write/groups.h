/* `report --by line`, `module` and `kernel`. */
#ifndef KBLAME_WRITE_GROUPS_H
#define KBLAME_WRITE_GROUPS_H

#include "model/attribution.h"
#include "write/sheet.h"

enum grouping {
    GROUP_BY_LINE,
    GROUP_BY_MODULE,
    GROUP_BY_KERNEL,
};

struct group {
    uint32_t name, code; // In `texts`.
    int64_t calls, time_ns;
    size_t last_counted; // Keeps a launch from counting twice for one group.
};

/* All zeros but for `by` is empty. */
struct groups {
    enum grouping by;
    struct pool texts;
    struct table by_name;
    ARRAY(struct group) rows;
    size_t additions;
    int64_t total_ns;
};

void groups_add(struct groups *groups, const struct attribution *attribution);
/* Sets the sheet's columns, and prints the `limit` costliest groups. */
void groups_print(struct groups *groups, size_t limit, struct sheet *sheet);
void groups_deinit(struct groups *groups);

#endif
