#include "write/sheet.h"

#include <ctype.h>
#include <stdarg.h>

enum {
    FLUSH_BYTES = 64 << 10,
    GUTTER = 2,
    NARROWEST = 12,
    READABLE = 26,      // Columns are dropped before text is cut shorter than this.
    WIDEST_UNCUT = 100, // In a pipe nothing is cut, but longer cells do not widen their column.
    HANGING_INDENT = 8,
};

#define ELLIPSIS "..."

static void flush(struct sheet *sheet)
{
    if (sheet->text.length)
        fwrite(sheet->text.data, 1, sheet->text.length, sheet->file);
    sheet->text.length = 0;
}

/* A spreadsheet would run a cell that starts like a formula; a leading apostrophe keeps it text. */
static bool looks_like_formula(struct slice text)
{
    uint32_t number;
    if (!text.length || !text.data[0] || !strchr("=+-@\t\r", text.data[0]))
        return false;
    return !slice_take_prefix(&text, "-") || !slice_to_u32(text, &number);
}

static void add_csv_text(struct buffer *out, struct slice text)
{
    bool quoted = false;
    for (size_t i = 0; i < text.length; i++)
        quoted |= text.data[i] == ',' || text.data[i] == '"' || (unsigned char)text.data[i] < ' ';
    buffer_add_text(out, quoted ? "\"" : "");
    buffer_add_text(out, looks_like_formula(text) ? "'" : "");
    for (struct slice part; quoted && slice_split(text, "\"", &part, &text);) {
        buffer_add_utf8(out, part);
        buffer_add_text(out, "\"\"");
    }
    buffer_add_utf8(out, text);
    buffer_add_text(out, quoted ? "\"" : "");
}

static bool is_used(const struct sheet *sheet, const struct column *column)
{
    return column->use != USE_NEVER &&
           column->use != (sheet->format == SHEET_TABLE ? USE_IN_DATA : USE_IN_TABLE);
}

static void add_field(struct sheet *sheet, const struct column *column, struct slice text)
{
    struct buffer *out = &sheet->text;
    if (sheet->format == SHEET_CSV) {
        buffer_add_text(out, sheet->row_begun ? "," : "");
        if (column->type == COLUMN_NUMBER)
            buffer_add_slice(out, text);
        else
            add_csv_text(out, text);
    } else {
        if (sheet->row_begun)
            buffer_add_text(out, ", \"");
        else
            buffer_add_text(out, sheet->cell_count > sheet->column_count ? ",\n{\"" : "\n{\"");
        buffer_add_text(out, column->name);
        buffer_add_text(out, "\": ");
        if (column->type == COLUMN_NUMBER)
            buffer_add_slice(out, text.length ? text : slice_of("null"));
        else
            buffer_add_json_string(out, text);
    }
    sheet->row_begun = true;
}

/* C++ kernels' names begin alike, so without their namespaces more of what differs is seen. */
static void add_for_terminal(struct buffer *out, struct slice text, enum column_type type)
{
    if (type == COLUMN_KERNEL && slice_take_prefix(&text, "void ")) {
        for (struct slice part; slice_split(text, "::", &part, &text);) {
            slice_take_suffix(&part, "(anonymous namespace)");
            while (part.length && (isalnum((unsigned char)part.data[part.length - 1]) ||
                                   part.data[part.length - 1] == '_'))
                part.length--;
            buffer_add_printable(out, part);
        }
    }
    buffer_add_printable(out, text);
}

void sheet_add(struct sheet *sheet, struct slice text)
{
    size_t index = sheet->cell_count++ % sheet->column_count;
    const struct column *column = &sheet->columns[index];
    if (sheet->format == SHEET_TABLE) {
        if (is_used(sheet, column))
            add_for_terminal(&sheet->text, text, sheet->width ? column->type : COLUMN_TEXT);
        ARRAY_PUSH(sheet->cell_ends, sheet->text.length);
        return;
    }
    if (is_used(sheet, column))
        add_field(sheet, column, text);
    if (index + 1 < sheet->column_count)
        return;
    buffer_add_char(&sheet->text, sheet->format == SHEET_CSV ? '\n' : '}');
    sheet->row_begun = false;
    if (sheet->text.length >= FLUSH_BYTES)
        flush(sheet);
}

void sheet_begin(struct sheet *sheet)
{
    if (sheet->format == SHEET_JSON)
        buffer_add_char(&sheet->text, '[');
    for (size_t i = 0; i < sheet->column_count && sheet->format != SHEET_JSON; i++)
        sheet_add(sheet, slice_of(sheet->columns[i].name));
}

void sheet_add_integer(struct sheet *sheet, int64_t number)
{
    char storage[32];
    struct buffer text = {storage, 0, sizeof(storage)};
    buffer_add_integer(&text, number);
    sheet_add(sheet, buffer_slice(&text));
}

void sheet_add_if_known(struct sheet *sheet, int32_t number)
{
    if (number < 0)
        sheet_add(sheet, slice_of(""));
    else
        sheet_add_integer(sheet, number);
}

void sheet_add_time(struct sheet *sheet, int64_t ns)
{
    char storage[32];
    struct buffer text = {storage, 0, sizeof(storage)};
    buffer_add_microseconds(&text, ns);
    sheet_add(sheet, buffer_slice(&text));
}

void sheet_add_duration(struct sheet *sheet, int64_t ns)
{
    if (sheet->format != SHEET_TABLE) {
        sheet_add_time(sheet, ns);
        return;
    }
    char text[32];
    snprintf(text, sizeof(text), "%.1f", (double)ns / 1e3);
    sheet_add(sheet, slice_of(text));
}

void sheet_add_share(struct sheet *sheet, int64_t part, int64_t whole)
{
    char text[32];
    double share = whole ? (double)part / (double)whole : 0;
    if (sheet->format == SHEET_TABLE)
        snprintf(text, sizeof(text), "%.1f%%", share * 100);
    else
        snprintf(text, sizeof(text), "%.6f", share);
    sheet_add(sheet, slice_of(text));
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t width_of(struct slice text)
{
    size_t width = 0;
    for (size_t i = 0; i < text.length; i++)
        width += !continues_character(text.data[i]);
    return width;
}

static size_t bytes_of(struct slice text, size_t characters)
{
    size_t length = 0;
    while (length < text.length && (continues_character(text.data[length]) || characters--))
        length++;
    return length;
}

static struct slice cell_text(const struct sheet *sheet, size_t cell)
{
    size_t start = cell ? sheet->cell_ends.items[cell - 1] : 0;
    return (struct slice){buffer_slice(&sheet->text).data + start,
                          sheet->cell_ends.items[cell] - start};
}

static size_t total_width(const struct sheet *sheet, const size_t *widths, size_t longest_text)
{
    size_t total = 0;
    for (size_t i = 0; i < sheet->column_count; i++) {
        bool cut = sheet->columns[i].type != COLUMN_NUMBER && widths[i] > longest_text;
        total += widths[i] ? (cut ? longest_text : widths[i]) + GUTTER : 0;
    }
    return total ? total - GUTTER : 0;
}

/* Drop the columns that there is no room for, then narrow the widest text until the rest fit. */
static void fit_widths(const struct sheet *sheet, size_t *widths)
{
    for (size_t i = 0; i < sheet->column_count; i++)
        widths[i] = MINIMUM(widths[i], MAXIMUM(sheet->width, (size_t)READABLE));
    for (size_t i = sheet->column_count; i--;)
        if (sheet->columns[i].use == USE_IF_ROOM &&
            total_width(sheet, widths, READABLE) > sheet->width)
            widths[i] = 0;
    while (total_width(sheet, widths, SIZE_MAX) > sheet->width) {
        size_t *widest = NULL;
        for (size_t i = 0; i < sheet->column_count; i++)
            if (sheet->columns[i].type != COLUMN_NUMBER &&
                widths[i] > (widest ? *widest : NARROWEST))
                widest = &widths[i];
        if (!widest)
            break;
        --*widest;
    }
}

static void add_fitted(struct buffer *line, struct slice text, enum column_type type, size_t width)
{
    size_t own = width_of(text), kept = width - strlen(ELLIPSIS);
    if (own <= width) {
        buffer_printf(line, "%*s%.*s%*s", type == COLUMN_NUMBER ? (int)(width - own) : 0, "",
                      SLICE_ARGS(text), type == COLUMN_NUMBER ? 0 : (int)(width - own), "");
    } else if (type == COLUMN_PATH) {
        buffer_add_text(line, ELLIPSIS);
        buffer_add_slice(
            line, slice_between(text.data + bytes_of(text, own - kept), text.data + text.length));
    } else {
        buffer_add(line, text.data, bytes_of(text, kept));
        buffer_add_text(line, ELLIPSIS);
    }
}

void add_shortened(struct buffer *line, struct slice text, enum column_type type, size_t width)
{
    SCOPED_BUFFER(printable);
    add_for_terminal(&printable, text, type);
    size_t own = width_of(buffer_slice(&printable));
    width = width ? MAXIMUM(width, (size_t)NARROWEST) : own;
    add_fitted(line, buffer_slice(&printable), type, MINIMUM(own, width));
}

void print_wrapped(FILE *file, size_t width, const char *format, ...)
{
    SCOPED_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = format_text("%s", format);
    va_end(arguments);
    SCOPED_BUFFER(printable);
    buffer_add_printable(&printable, slice_of(text));
    struct slice rest = buffer_slice(&printable), head;
    int indent = 0;
    while (width > READABLE && width_of(rest) + indent > width &&
           slice_split_last((struct slice){rest.data, bytes_of(rest, width - indent + 1)}, " ",
                            &head, NULL)) {
        fprintf(file, "%*s%.*s\n", indent, "", SLICE_ARGS(head));
        rest = slice_between(head.data + head.length + 1, rest.data + rest.length);
        indent = HANGING_INDENT;
    }
    fprintf(file, "%*s%.*s\n", indent, "", SLICE_ARGS(rest));
}

static void print_table(struct sheet *sheet)
{
    size_t columns = sheet->column_count;
    SCOPED_FREE size_t *widths = allocate_zeroed(columns, sizeof(*widths));
    for (size_t cell = 0; cell < sheet->cell_count; cell++) {
        size_t width = width_of(cell_text(sheet, cell));
        if (sheet->width || width <= WIDEST_UNCUT)
            widths[cell % columns] = MAXIMUM(widths[cell % columns], width);
    }
    if (sheet->width)
        fit_widths(sheet, widths);
    SCOPED_BUFFER(line);
    for (size_t cell = 0; cell < sheet->cell_count; cell++) {
        size_t column = cell % columns;
        if (widths[column]) {
            struct slice text = cell_text(sheet, cell);
            add_fitted(&line, text, sheet->columns[column].type,
                       sheet->width ? widths[column] : MAXIMUM(widths[column], width_of(text)));
            buffer_printf(&line, "%*s", GUTTER, "");
        }
        if (column + 1 < columns)
            continue;
        while (line.length && line.data[line.length - 1] == ' ')
            line.length--;
        fprintf(sheet->file, "%.*s\n", SLICE_ARGS(buffer_slice(&line)));
        line.length = 0;
    }
}

void sheet_end(struct sheet *sheet)
{
    if (sheet->format == SHEET_JSON)
        buffer_add_text(&sheet->text, "\n]\n");
    if (sheet->format == SHEET_TABLE)
        print_table(sheet);
    else
        flush(sheet);
    buffer_deinit(&sheet->text);
    free(sheet->cell_ends.items);
    *sheet = (struct sheet){sheet->file, sheet->format, .width = sheet->width};
}
