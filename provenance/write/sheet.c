#include "write/sheet.h"

enum {
    FLUSH_BYTES = 64 << 10,
    GUTTER = 2,
    NARROWEST = 12,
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

void sheet_add(struct sheet *sheet, struct slice text)
{
    struct buffer *out = &sheet->text;
    size_t index = sheet->cell_count++ % sheet->column_count;
    const struct column *column = &sheet->columns[index];
    bool last = index + 1 == sheet->column_count;
    if (sheet->format == SHEET_TABLE) {
        buffer_add_printable(out, column->not_in_table ? slice_of("") : text);
        ARRAY_PUSH(sheet->cell_ends, out->length);
        return;
    }
    if (sheet->format == SHEET_CSV) {
        if (column->type == COLUMN_NUMBER)
            buffer_add_slice(out, text);
        else
            add_csv_text(out, text);
        buffer_add_char(out, last ? '\n' : ',');
    } else {
        buffer_add_text(out, index ? ", \"" : sheet->cell_count > 1 ? ",\n{\"" : "\n{\"");
        buffer_add_text(out, column->name);
        buffer_add_text(out, "\": ");
        if (column->type == COLUMN_NUMBER)
            buffer_add_slice(out, text.length ? text : slice_of("null"));
        else
            buffer_add_json_string(out, text);
        buffer_add_text(out, last ? "}" : "");
    }
    if (out->length >= FLUSH_BYTES)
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

void sheet_add_time(struct sheet *sheet, int64_t ns)
{
    char storage[32];
    struct buffer text = {storage, 0, sizeof(storage)};
    buffer_add_microseconds(&text, ns);
    sheet_add(sheet, buffer_slice(&text));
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
    return (struct slice){sheet->text.data + start, sheet->cell_ends.items[cell] - start};
}

/* Narrow the widest text column until the table fits. */
static void fit_widths(const struct sheet *sheet, size_t *widths)
{
    size_t total = 0;
    for (size_t i = 0; i < sheet->column_count; i++)
        total += widths[i] ? widths[i] + GUTTER : 0;
    for (; sheet->width && total > sheet->width + GUTTER; total--) {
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

static void print_table(struct sheet *sheet)
{
    size_t columns = sheet->column_count;
    SCOPED_FREE size_t *widths = allocate_zeroed(columns, sizeof(*widths));
    for (size_t cell = 0; cell < sheet->cell_count; cell++) {
        size_t width = width_of(cell_text(sheet, cell));
        widths[cell % columns] = MAXIMUM(widths[cell % columns], width);
    }
    fit_widths(sheet, widths);
    SCOPED_BUFFER(line);
    for (size_t cell = 0; cell < sheet->cell_count; cell++) {
        size_t column = cell % columns;
        if (widths[column]) {
            add_fitted(&line, cell_text(sheet, cell), sheet->columns[column].type, widths[column]);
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
}
