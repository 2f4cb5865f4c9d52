#include "cli/analysis.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "write/coverage.h"
#include "write/groups.h"
#include "write/launch_rows.h"

enum {
    ROWS_ON_A_TERMINAL = 30
};

static const char help[] =
    "Example:\n"
    "  kblame report profile.json --map maps --by module\n"
    "\n"
    "Usage: kblame report INPUT... [OPTION]...\n"
    "Lists the time per line, module, kernel or launch, the costliest first.\n"
    "\n" INPUT_HELP "  --by WHAT         line (default), module, kernel or launch\n"
    "  --format FORMAT   table (default), csv or json\n"
    "  --top N           only the N costliest groups; 30 on a terminal, 0 for all\n";

struct report {
    struct inputs inputs;
    bool by_launch;
    size_t top;
    struct groups groups;
    struct coverage coverage;
    struct sheet sheet;
};

static struct error *add_profile(struct report *report, const char *path)
{
    SCOPED(drop_analysis) struct analysis *analysis = NULL;
    struct warnings warnings = {0};
    struct error *error =
        analysis_create(path, &report->inputs, (struct analysis_options){0}, &warnings, &analysis);
    clear_progress();
    print_warnings(&warnings);
    TRY(error);
    coverage_add(&report->coverage, &analysis->attribution);
    if (!report->by_launch) {
        groups_add(&report->groups, &analysis->attribution);
        return NULL;
    }
    if (!report->sheet.columns)
        launch_rows_begin(&report->sheet);
    launch_rows_add(&report->sheet, &analysis->attribution);
    return NULL;
}

static struct error *print_report(struct report *report, char **paths)
{
    for (; *paths; paths++)
        TRY(inputs_add(&report->inputs, *paths));
    struct error *error = NULL;
    ARRAY_EACH(path, report->inputs.profiles.list)
        if (!error)
            error = add_profile(report, *path);
    if (report->sheet.columns)
        sheet_end(&report->sheet);
    TRY(error);
    if (!report->by_launch)
        groups_print(&report->groups, report->top, &report->sheet);
    if (report->sheet.format != SHEET_TABLE)
        return NULL;
    if (report->groups.rows.count > report->top)
        printf("... and %zu more; see --top\n", report->groups.rows.count - report->top);
    putchar('\n');
    coverage_print(&report->coverage, stdout);
    return NULL;
}

static void report_deinit(struct report *report)
{
    inputs_deinit(&report->inputs);
    groups_deinit(&report->groups);
    coverage_deinit(&report->coverage);
}

int command_report(int argc, char **argv)
{
    enum {
        OPTION_BY = FIRST_OWN_OPTION,
        OPTION_FORMAT,
        OPTION_TOP,
    };
    static const struct option options[] = {
        INPUT_OPTIONS,
        {"by", required_argument, NULL, OPTION_BY},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {"top", required_argument, NULL, OPTION_TOP},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    SCOPED(report_deinit) struct report report = {.sheet = {stdout, .width = terminal_width()}};
    uint32_t by = 0, format = 0, top = NONE;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return conclude(NULL);
        }
        if (option == OPTION_BY && !choose_word(optarg, "line module kernel launch", &by))
            return usage_error("report", "--by takes line, module, kernel or launch, not '%s'",
                               optarg);
        if (option == OPTION_FORMAT && !choose_word(optarg, "table csv json", &format))
            return usage_error("report", "--format takes table, csv or json, not '%s'", optarg);
        if (option == OPTION_TOP && !slice_to_u32(slice_of(optarg), &top))
            return usage_error("report", "--top takes a whole number, not '%s'", optarg);
        if (option < FIRST_OWN_OPTION && !inputs_take_option(&report.inputs, option, optarg))
            return option_error("report", option, argv);
    }
    if (optind == argc)
        return usage_error("report", "give a profile");
    report.by_launch = by > GROUP_BY_KERNEL;
    report.groups.by = report.by_launch ? GROUP_BY_LINE : by;
    report.sheet.format = format;
    if (top == NONE)
        top = report.sheet.width && format == SHEET_TABLE ? ROWS_ON_A_TERMINAL : 0;
    report.top = top ? top : SIZE_MAX;
    return conclude(print_report(&report, argv + optind));
}
