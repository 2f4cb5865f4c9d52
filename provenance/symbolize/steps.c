#include "symbolize/steps.h"

void steps_add(step_array *steps, uint64_t address, uint64_t value)
{
    while (steps->count && ARRAY_LAST(*steps).address >= address)
        steps->count--;
    if (!steps->count || ARRAY_LAST(*steps).value != value)
        ARRAY_PUSH(*steps, (struct step){address, value});
}

static int compare_starts(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    return COMPARE(a->start, b->start);
}

static void heap_push(range_array *heap, struct range range)
{
    ARRAY_PUSH(*heap, range);
    size_t place = heap->count - 1;
    for (; place && heap->items[(place - 1) / 2].rank < range.rank; place = (place - 1) / 2)
        heap->items[place] = heap->items[(place - 1) / 2];
    heap->items[place] = range;
}

static void heap_pop(range_array *heap)
{
    struct range last = heap->items[--heap->count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < heap->count; place = child) {
        child += child + 1 < heap->count && heap->items[child + 1].rank > heap->items[child].rank;
        if (heap->items[child].rank <= last.rank)
            break;
        heap->items[place] = heap->items[child];
    }
    heap->items[place] = last;
}

void steps_from_ranges(range_array *ranges, step_array *steps)
{
    ARRAY_SORT(*ranges, compare_starts);
    range_array open = {0};
    for (size_t next = 0; next < ranges->count || open.count;) {
        uint64_t address = next < ranges->count ? ranges->items[next].start : UINT64_MAX;
        if (open.count)
            address = MINIMUM(address, open.items[0].end);
        while (next < ranges->count && ranges->items[next].start == address)
            heap_push(&open, ranges->items[next++]);
        while (open.count && open.items[0].end <= address)
            heap_pop(&open);
        steps_add(steps, address, open.count ? open.items[0].value : NO_VALUE);
    }
    free(open.items);
}

uint64_t steps_find(struct step_list steps, uint64_t address)
{
    if (!steps.count || address < steps.items[0].address)
        return NO_VALUE;
    const struct step *step = steps.items;
    for (size_t left = steps.count; left > 1; left -= left / 2)
        step += step[left / 2].address <= address ? left / 2 : 0;
    return step->value;
}
