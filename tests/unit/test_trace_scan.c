#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/folder.h"
#include "random.h"
#include "transcript.h"

static void assert_same_scan(struct slice text, size_t chunk_bytes, bool portable)
{
    SCOPED_BUFFER(whole);
    SCOPED_BUFFER(split);
    transcribe(text, text.length + 1, false, &whole);
    transcribe(text, chunk_bytes, portable, &split);
    if (!slice_equals(buffer_slice(&whole), buffer_slice(&split)))
        fail_msg("chunks of %zu change the scan of:\n%.*s", chunk_bytes, SLICE_ARGS(text));
}

/* Overwrite, insert or remove a few bytes of `text` between `first` and `end`. */
static void damage(struct buffer *text, size_t first, size_t end, uint64_t *seed)
{
    static const char bytes[] = "\"\\{}[],: \n0-.e\x01\xff";
    size_t at = first + random_below(seed, end - first), removed = random_below(seed, 4);
    SCOPED_BUFFER(damaged);
    buffer_add(&damaged, text->data, at);
    for (uint32_t added = random_below(seed, 3); added; added--)
        buffer_add_char(&damaged, bytes[random_below(seed, sizeof(bytes))]);
    at = MINIMUM(at + removed, end);
    buffer_add(&damaged, text->data + at, text->length - at);
    text->length = 0;
    buffer_add_slice(text, buffer_slice(&damaged));
}

static void chunks_and_instructions_do_not_matter(void **state)
{
    (void)state;
    SCOPED(paths_deinit) struct paths paths = {0};
    assert_null(folder_list(FIXTURES "/odd-profiles", 0, &paths));
    assert_true(paths.list.count > 30);
    uint64_t seed = 1;
    ARRAY_EACH(path, paths.list) {
        SCOPED_BUFFER(text);
        assert_null(input_read_file(*path, 1 << 20, &text));
        assert_same_scan(buffer_slice(&text), 1, true);
        for (int round = 0; round < 24 && text.length; round++) {
            assert_same_scan(buffer_slice(&text), 16 + random_below(&seed, 600), round % 2);
            damage(&text, 0, text.length, &seed);
        }
    }
}

static void damage_to_one_event_costs_no_other(void **state)
{
    (void)state;
    static const char *const layouts[] = {
        "{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"k%d\", \"pid\": 0, \"tid\": 7, \"ts\": "
        "1.5, "
        "\"dur\": 2, \"args\": {\"grid\": [[1, 2], []], \"kind\": \"a\"}}",
        "{\n  \"ph\": \"X\",\n  \"name\": \"k%d\",\n  \"pid\": 0,\n  \"dur\": 2\n  ,\n  \"args\": "
        "{\n"
        "    \"a\": [\"b\"],\"c\": 1\n  }\n}",
    };
    for (uint64_t seed = 0; seed < 3000; seed++) {
        uint64_t chance = seed;
        SCOPED_BUFFER(text);
        size_t bounds[3][2];
        buffer_add_text(&text, "{\"traceEvents\": [");
        for (int i = 0; i < 3; i++) {
            bounds[i][0] = text.length;
            buffer_printf(&text, layouts[seed % 2], i);
            bounds[i][1] = text.length;
            buffer_add_text(&text, i < 2 ? ",\n" : "]}");
        }
        size_t victim = random_below(&chance, 3);
        damage(&text, bounds[victim][0], bounds[victim][1], &chance);
        SCOPED_BUFFER(scanned);
        transcribe(buffer_slice(&text), 4096, false, &scanned);
        for (size_t i = 0; i < 3; i++) {
            SCOPED_FREE char *event = format_text(layouts[seed % 2], (int)i);
            if (i != victim && !slice_has(buffer_slice(&scanned), event))
                fail_msg("event %zu is lost from:\n%.*s", i, SLICE_ARGS(buffer_slice(&text)));
        }
    }
}

static void times_are_exact(void **state)
{
    (void)state;
    static const struct {
        char text[SCAN_PADDING];
        int64_t ns;
    } cases[] = {
        {"1700000000000040.125", 1700000000000040125},
        {"1.001", 1001},
        {"-0.5", -500},
        {"0.0005", 1},
        {"1.9996", 2000},
        {"1e-3", 1},
        {"\"12\"", 12000},
    };
    int64_t ns;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(parse_microseconds(slice_of(cases[i].text), &ns));
        assert_int_equal(ns, cases[i].ns);
    }
    static const char refused[][SCAN_PADDING] = {"null", "\"inf\"", "1e30", "99999999999999999999",
                                                 ""};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(parse_microseconds(slice_of(refused[i]), &ns));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chunks_and_instructions_do_not_matter),
        cmocka_unit_test(damage_to_one_event_costs_no_other),
        cmocka_unit_test(times_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
