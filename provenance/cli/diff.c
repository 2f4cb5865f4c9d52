#include <errno.h>
#include <math.h>

#include "base/output.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/selection_options.h"
#include "write/text/change_rows.h"
#include "write/text/job_change.h"
#include "write/text/markup.h"
#include "write/text/units.h"

#define NOTABLE_SHARE 0.2
#define WHOLE_JOB " in the mean step of the whole job"

enum {
    ROWS_ON_A_TERMINAL = 10,
    MOST_TABLES = 3,
};

struct run {
    const char *path;
    struct selection selection;
    struct report_table tables[MOST_TABLES];
    size_t table_count;
    struct step_times steps;
    struct job_totals job_totals;
    struct job_budget job;
    index_array ranks; // Those that have the metric in the chosen steps.
    struct table known_ranks;
};

struct diff {
    struct run runs[SIDES];
    struct row_printer printer;
    uint32_t by, top, format;
    const char *page; // May be NULL.
    bool fold;
    bool judges_jobs;     // Nothing narrows the question to less than the whole step.
    double limit_percent; // Negative for none.
};

static bool has_chosen_work(const struct summary *summary, const struct selection *selection)
{
    ARRAY_EACH(values, summary->values)
        if (number_choice_has(&selection->filter.steps, values->step))
            return true;
    return false;
}

static void add_summary(void *context, struct summary *summary)
{
    struct run *run = context;
    if (summary->rank != NO_RANK && has_chosen_work(summary, &run->selection) &&
        table_put(&run->known_ranks, (uint32_t)summary->rank, 0) == NONE)
        ARRAY_PUSH(run->ranks, (uint32_t)summary->rank);
    step_times_add(&run->steps, summary, &run->selection.filter);
    job_totals_add(&run->job_totals, summary);
    for (size_t i = 0; i < run->table_count; i++)
        report_table_add(&run->tables[i], summary);
}

static void add_table(struct run *run, enum grouping by, bool fold)
{
    run->tables[run->table_count++] = (struct report_table){.metric = run->selection.metric,
                                                            .only_fullest = true,
                                                            .by = by,
                                                            .fold = fold,
                                                            .without_recorder = true,
                                                            .keeps_doubts = true,
                                                            .filter = &run->selection.filter};
}

static struct error *read_run(const struct diff *diff, struct run *run)
{
    // Equal layers would fill a terminal's few rows.
    bool is_overview = diff->by == NONE && diff->top == NONE && diff->printer.width &&
                       rows_are_for_a_person(&diff->printer) && !diff->page;
    add_table(run, diff->by == NONE ? GROUP_BY_MODULE : diff->by, diff->fold || is_overview);
    bool is_table = diff->printer.format == FORMAT_TABLE || diff->page;
    if (diff->by == NONE && is_table) {
        add_table(run, GROUP_BY_LINE, false);
        add_table(run,
                  metric_of(run->selection.metric)->has_causes ? GROUP_BY_CAUSE : GROUP_BY_KERNEL,
                  false);
    }
    TRY(selection_read(&run->selection, (struct selection_visitor){
                                            .context = run,
                                            .summary = add_summary,
                                            .options.wall = is_table || (diff->judges_jobs &&
                                                                         diff->limit_percent >= 0)
                                                                ? WALL_STEPS
                                                                : WALL_NOTHING}));
    if (diff->judges_jobs)
        job_budget_init(&run->job, &run->job_totals);
    if (!run->tables[0].periods.count)
        return error_new("%s has no launches to compare%s", run->path,
                         run->selection.filter.steps.ranges.count ? " in those steps" : "");
    if (report_table_mixes_periods(&run->tables[0]) && run->selection.lost_work)
        return error_new("%s has a profile that lost GPU events in every step; profile it again, "
                         "or choose the other ranks with --rank",
                         run->path);
    if (report_table_mixes_periods(&run->tables[0]))
        return error_new("%s has profiles that mark steps and profiles that do not; give only "
                         "one kind",
                         run->path);
    return NULL;
}

/* The run that has no steps, or a single one, where the other has more. */
static enum side side_with_fewer_steps(const struct run *runs)
{
    const struct report_table *old = &runs[OLD].tables[0], *new = &runs[NEW].tables[0];
    if (report_table_has_steps(old) != report_table_has_steps(new))
        return report_table_has_steps(old) ? NEW : OLD;
    const struct report_row *whole = report_table_whole(old);
    return series_mean(&whole->series, &whole->amount, old->periods).freedom > 0 ? NEW : OLD;
}

static double measured_percent(const struct report_table *table)
{
    int128 all = 0;
    for (size_t i = 0; i < DIVISION_METHOD_COUNT; i++)
        all += table->divided[i];
    int128 measured =
        table->divided[DIVIDED_BY_SAMPLES] + table->divided[DIVIDED_BY_POOLED_SAMPLES];
    return all ? 100 * (double)measured / (double)all : 0;
}

static void warn_of_divisions(const struct run *runs, struct warnings *warnings)
{
    bool differ = false;
    for (size_t i = 0; i < runs[OLD].table_count && !differ; i++)
        differ = divisions_differ(
            (const struct report_table *[]){&runs[OLD].tables[i], &runs[NEW].tables[i]});
    if (differ)
        warn(warnings,
             "the runs divide fused kernels among lines differently (measured for %.0f%% of their "
             "time in %s, and for %.0f%% in %s), so a change that this could explain has the "
             "verdict \"unknown\"; record both in the same way, or compare --by kernel",
             measured_percent(&runs[OLD].tables[0]), runs[OLD].path,
             measured_percent(&runs[NEW].tables[0]), runs[NEW].path);
}

static void warn_if_unlike(const struct run *runs, const struct change *total)
{
    const struct report_table *old = &runs[OLD].tables[0], *new = &runs[NEW].tables[0];
    enum side fewer = side_with_fewer_steps(runs), more = fewer == OLD ? NEW : OLD;
    struct warnings warnings = {0};
    if (total->comparability == ONE_LACKS_STEPS && runs[fewer].selection.lost_work)
        warn(&warnings,
             "%s lost GPU events and has no whole step, so there is no verdict; profile it again",
             runs[fewer].path);
    else if (total->comparability == ONE_LACKS_STEPS)
        warn(&warnings,
             "%s marks no steps and %s does, so there is no verdict: a whole profile cannot be "
             "compared with one step; record both with `kblame run --profile`, or call the "
             "profiler's step() after each iteration",
             runs[fewer].path, runs[more].path);
    if (total->comparability == ONE_HAS_SINGLE_STEP)
        warn(&warnings,
             "%s has a single step and %s has several, so the noise is unknown; if that step holds "
             "several iterations, as a kblame.profile() block does when no loop is found in it, "
             "the runs do not compare; profile several steps in both",
             runs[fewer].path, runs[more].path);
    if (!runs[OLD].job.totals != !runs[NEW].job.totals)
        warn(&warnings,
             "%s has no flight record of the whole job, so only the profiled steps are compared",
             runs[runs[OLD].job.totals ? NEW : OLD].path);
    if (old->on_cpu != new->on_cpu)
        warn(&warnings, "%s has no device events, so CPU time is compared with GPU time",
             runs[old->on_cpu ? OLD : NEW].path);
    warn_of_divisions(runs, &warnings);
    print_warnings(&warnings);
}

static void remark_on_unlike_lines(const struct report_table *const lines[SIDES],
                                   const struct row_printer *out)
{
    struct change total = change_in_total(lines);
    double old = amount_without_statement(lines[OLD]), new = amount_without_statement(lines[NEW]);
    enum side side = old > new ? OLD : NEW;
    double share = fmax(old, new) / (double)total.amount[side];
    if (share > NOTABLE_SHARE && fmax(old, new) > 2 * fmin(old, new))
        print_wrapped(out,
                      "%.0f%% of the %s time has no line, or only a function, as in eager code; "
                      "modules compare better than lines",
                      100 * share, side == OLD ? "old" : "new");
}

static void print_table(struct diff *diff, size_t index)
{
    const struct report_table *tables[] = {&diff->runs[OLD].tables[index],
                                           &diff->runs[NEW].tables[index]};
    bool is_table = diff->printer.format == FORMAT_TABLE;
    size_t top = diff->top != NONE ? diff->top
                 : diff->printer.markup != MARKUP_HTML && rows_are_for_a_person(&diff->printer)
                     ? ROWS_ON_A_TERMINAL
                     : 0;
    size_t left_out = change_rows_print(tables, top ? top : SIZE_MAX, &diff->printer);
    if (!is_table)
        return;
    if (left_out)
        print_wrapped(&diff->printer, "... and %zu more; see --top", left_out);
    if (tables[OLD]->by == GROUP_BY_LINE)
        remark_on_unlike_lines(tables, &diff->printer);
    print_gap(&diff->printer);
}

static bool have_jobs(const struct run *runs)
{
    return runs[OLD].job.totals && runs[NEW].job.totals;
}

static void print_step_time(const struct run *runs, const struct row_printer *out)
{
    const struct step_times *old = &runs[OLD].steps, *new = &runs[NEW].steps;
    if (!old->steps.count || !new->steps.count)
        return;
    struct change change = change_in_step_time(old, new);
    if (change.comparability == ONE_LACKS_STEPS)
        return;
    SCOPED_BUFFER(text);
    describe_change(&change, REPORT_WALL, &text);
    print_wrapped(out, "Wall time per %s: %s",
                  old->unmarked     ? "profile"
                  : have_jobs(runs) ? "profiled step"
                                    : "step",
                  buffer_terminate(&text));
    const struct report_table *tables[] = {&runs[OLD].tables[0], &runs[NEW].tables[0]};
    struct change kernels = change_in_total(tables);
    if (tables[NEW]->metric == REPORT_TIME && change_is_real(&change) &&
        change_size(&change) > 2 * change_size(&kernels) && fabs(change_percent(&change)) > 5)
        print_wrapped(out,
                      "The tables below explain little of that; `--metric wall` has the rest.");
    print_gap(out);
}

static void print_unlike_totals(const struct report_table *const tables[SIDES],
                                const struct change *total, bool lost_work,
                                const struct row_printer *out)
{
    const char *unit = units_of(tables[NEW]->metric)->large;
    const char *periods[] = {"in the whole profile", "per step"};
    print_wrapped(out,
                  "%s: no verdict, since only one run %s steps. The old run has %.3f %s %s, and "
                  "the new run %.3f %s %s",
                  metric_of(tables[NEW]->metric)->title, lost_work ? "has whole" : "marks",
                  in_large_units(tables[NEW]->metric, total->amount[OLD]), unit,
                  periods[report_table_has_steps(tables[OLD])],
                  in_large_units(tables[NEW]->metric, total->amount[NEW]), unit,
                  periods[report_table_has_steps(tables[NEW])]);
}

static void print_total(const struct run *runs, const struct row_printer *out)
{
    const struct report_table *tables[] = {&runs[OLD].tables[0], &runs[NEW].tables[0]};
    struct change total = change_in_total(tables);
    bool several_ranks = runs[OLD].ranks.count > 1 || runs[NEW].ranks.count > 1;
    bool lost_work = runs[OLD].selection.lost_work || runs[NEW].selection.lost_work;
    if (total.comparability == ONE_LACKS_STEPS) {
        print_unlike_totals(tables, &total, lost_work, out);
        return;
    }
    bool steps = report_table_has_steps(tables[OLD]) || report_table_has_steps(tables[NEW]);
    SCOPED_BUFFER(text);
    buffer_printf(&text, "%s%s: ",
                  tables[OLD]->sampled || tables[NEW]->sampled
                      ? (metric_is_time(tables[NEW]->metric) ? "Estimated time" : "Estimate")
                  : tables[NEW]->metric != REPORT_TIME ? metric_of(tables[NEW]->metric)->title
                  : tables[NEW]->on_cpu                ? "Operator time"
                                                       : "Kernel time",
                  steps ? " per step"
                  : metric_of(tables[NEW]->metric)->is_peak
                      ? (several_ranks ? " of the fullest rank" : "")
                  : tables[OLD]->sampled && tables[NEW]->sampled ? " of the whole recording"
                  : lost_work                                    ? " per profile"
                              : " per profile (no steps are marked)");
    describe_change(&total, tables[NEW]->metric, &text);
    if (steps)
        buffer_printf(&text, " (%jd and %jd steps)", (intmax_t)tables[OLD]->periods.count,
                      (intmax_t)tables[NEW]->periods.count);
    print_wrapped(out, "%s", buffer_terminate(&text));
}

/* Ranks differ, so a run that lacks one of the other's can look faster or smaller than it is.
 * Processes with no declared world may go by their ids, so then only their number is compared. */
static struct error *check_ranks(const struct run *run, const struct run *other)
{
    bool has_real_ranks = run->selection.world_size && other->selection.world_size;
    if (MAXIMUM(run->ranks.count, (size_t)1) >= other->ranks.count && !has_real_ranks)
        return NULL;
    uint32_t missing = NONE;
    ARRAY_EACH(rank, other->ranks)
        if (table_get(&run->known_ranks, *rank) == NONE)
            missing = MINIMUM(missing, *rank);
    return missing == NONE
               ? NULL
               : error_new("%s lacks rank %u, which %s has, so --fail-above cannot judge it; "
                           "profile it again, or choose the ranks to compare with --rank",
                           run->path, missing, other->path);
}

/* A gate that has seen nothing, or only a part, must not pass. */
static struct error *check_comparable(const struct run *run, const struct run *other)
{
    const struct selection *selection = &run->selection;
    TRY(selection_check_complete(selection, run->path, &other->selection));
    TRY(check_ranks(run, other));
    if (run->tables[0].on_cpu && !other->tables[0].on_cpu)
        return error_new("%s has only CPU times and %s has GPU times, so --fail-above cannot "
                         "compare them; profile both on a GPU",
                         run->path, other->path);
    bool may_be_empty =
        metric_of(selection->metric)->may_be_zero && filter_keeps_all_work(&selection->filter);
    if (!report_table_whole(&run->tables[0])->amount.value && !may_be_empty)
        return error_new("%s has no %s%s, so --fail-above has nothing to judge", run->path,
                         metric_is_time(selection->metric) ? "time"
                                                           : metric_of(selection->metric)->name,
                         filter_keeps_all_work(&selection->filter) ? "" : " that the filters keep");
    return NULL;
}

static struct error *check_limit(const struct diff *diff, const struct change *total,
                                 const char *scope)
{
    if (diff->limit_percent < 0)
        return NULL;
    if (total->comparability == ONE_LACKS_STEPS) {
        const struct run *run = &diff->runs[side_with_fewer_steps(diff->runs)];
        return error_new("%s %s steps, so --fail-above has no step to judge; record both "
                         "runs in the same way",
                         run->path, run->selection.lost_work ? "has no whole" : "marks no");
    }
    if (change_percent(total) <= diff->limit_percent)
        return NULL;
    const char *worse = metric_is_time(diff->runs[NEW].selection.metric) ? "slower" : "larger";
    if (change_is_real(total))
        return error_new("%s is %.1f%% %s than %s%s, above the limit of %g%%", diff->runs[NEW].path,
                         change_percent(total), worse, diff->runs[OLD].path, scope,
                         diff->limit_percent);
    if (change_is_in_doubt(total))
        return error_new("the filters keep parts of fused kernels, whose division could explain "
                         "the change, so --fail-above cannot judge it; choose whole kernels, or "
                         "record both runs in the same way");
    struct warnings warnings = {0};
    warn(&warnings,
         "%s is %.1f%% %s%s, but passes, since its steps or the old ones vary by as much; "
         "%s more steps",
         diff->runs[NEW].path, change_percent(total), worse, scope,
         strcmp(scope, WHOLE_JOB) ? "profile" : "run");
    fflush(stdout);
    print_warnings(&warnings);
    return NULL;
}

static void print_changes(struct diff *diff)
{
    struct run *runs = diff->runs;
    if (diff->printer.format == FORMAT_TABLE)
        print_step_time(runs, &diff->printer);
    const struct report_table *tables[] = {&runs[OLD].tables[0], &runs[NEW].tables[0]};
    bool needs_kernels = report_table_is_mostly_unattributed(tables[OLD]) ||
                         report_table_is_mostly_unattributed(tables[NEW]);
    size_t count = diff->printer.format == FORMAT_TABLE ? runs[OLD].table_count : 1;
    for (size_t i = 0; i < count; i++)
        if (!i || runs[OLD].tables[i].by != GROUP_BY_KERNEL || needs_kernels)
            print_table(diff, i);
    if (diff->printer.format == FORMAT_TABLE)
        print_total(runs, &diff->printer);
    if (diff->printer.format == FORMAT_TABLE && have_jobs(runs))
        job_change_print(&runs[OLD].job, &runs[NEW].job, &diff->printer);
}

static struct error *write_page(struct diff *diff)
{
    SCOPED(drop_output) struct output *output = NULL;
    TRY(output_open(diff->page, &output));
    SCOPED_FREE char *text = NULL;
    size_t length = 0;
    diff->printer =
        (struct row_printer){.file = open_memstream(&text, &length), .markup = MARKUP_HTML};
    if (!diff->printer.file)
        return error_from_errno(errno, "cannot write", diff->page);
    SCOPED_FREE char *title =
        format_text("kblame diff: %s to %s", diff->runs[OLD].path, diff->runs[NEW].path);
    markup_begin_page(diff->printer.file, title);
    print_changes(diff);
    markup_end_page(diff->printer.file);
    fclose(diff->printer.file);
    buffer_add(output_buffer(output), text, length);
    TRY(output_finish(output));
    return output_publish(output);
}

static struct error *print_diff(struct diff *diff, char **paths)
{
    struct run *runs = diff->runs;
    for (enum side side = OLD; side < SIDES; side++) {
        runs[side].path = paths[side];
        TRY(selection_add(&runs[side].selection, &terminal_ui, (char *[]){paths[side], NULL}));
    }
    TRY(read_run(diff, &runs[OLD]));
    TRY(read_run(diff, &runs[NEW]));
    struct change total = change_in_total(
        (const struct report_table *[]){&runs[OLD].tables[0], &runs[NEW].tables[0]});
    warn_if_unlike(runs, &total);
    print_changes(diff);
    TRY(diff->page ? write_page(diff) : NULL);
    TRY(selection_outcome(&runs[OLD].selection));
    TRY(selection_outcome(&runs[NEW].selection));
    for (enum side side = OLD; side < SIDES && diff->limit_percent >= 0; side++)
        TRY(check_comparable(&runs[side], &runs[side == OLD ? NEW : OLD]));
    if (!have_jobs(runs))
        return check_limit(diff, &total, "");
    // A window can miss a regression, and catch a rare stall. Its kernels are still worth judging.
    struct change in_jobs = change_in_job_step(&runs[OLD].job, &runs[NEW].job);
    TRY(check_limit(diff, &in_jobs, WHOLE_JOB));
    return runs[NEW].selection.metric == REPORT_WALL
               ? NULL
               : check_limit(diff, &total, " in the profiled steps' kernels");
}

static void diff_deinit(struct diff *diff)
{
    for (struct run *run = diff->runs; run < diff->runs + SIDES; run++) {
        selection_deinit(&run->selection);
        step_times_deinit(&run->steps);
        job_budget_deinit(&run->job);
        job_totals_deinit(&run->job_totals);
        free(run->ranks.items);
        table_deinit(&run->known_ranks);
        for (size_t i = 0; i < run->table_count; i++)
            report_table_deinit(&run->tables[i]);
    }
}

static struct error *take_percent(const struct option_row *option, const char *value, void *field)
{
    char *end;
    double *percent = field;
    *percent = strtod(value, &end);
    return end != value && (!*end || !strcmp(end, "%")) && *percent >= 0
               ? NULL
               : bad_value(option->name, "a percentage, such as 5", value);
}

static struct error *take_page(const struct option_row *option, const char *value, void *page)
{
    return slice_ends(slice_of(value), ".html")
               ? take_text(option, value, page)
               : error_new("-o takes a name that ends in .html, not '%s'", value);
}

static const struct option_row option_rows[] = {
    {"fail-above", "PERCENT",
     "exit with status 1 if NEW is more than PERCENT slower or larger than OLD, beyond the noise, "
     "or if the runs cannot be compared",
     CONVERT(struct diff, limit_percent, take_percent)},
    {"by", "WHAT", "compare only by {} (default for CSV and JSON: module)", STORE(struct diff, by),
     .words = KEY_GROUPINGS},
    {"format", "FORMAT", FORMAT_HELP, STORE(struct diff, format), .words = ROW_FORMATS},
    {"output", "FILE.html", "also write the tables as a web page", 'o',
     CONVERT(struct diff, page, take_page)},
    {"top", "N", "print only the N largest changes, or all if N is 0 (default: 10 on a terminal)",
     STORE(struct diff, top)},
    {"fold", NULL, FOLD_HELP, STORE(struct diff, fold)},
    {"old-map", "PATH", "read the source lines of OLD's compiled kernels from this map or log",
     STORE(struct diff, runs[OLD].selection.inputs.maps)},
    {"new-map", "PATH", "read the source lines of NEW's compiled kernels from this map or log",
     STORE(struct diff, runs[NEW].selection.inputs.maps)},
    {0},
};

#define BOTH_RUNS                                                                                  \
    .offset = offsetof(struct diff, runs[OLD].selection),                                          \
    .twin_offset = offsetof(struct diff, runs[NEW].selection)

static const struct option_group groups[] = {
    {.rows = option_rows},
    {metric_options, BOTH_RUNS},
    {peak_options, BOTH_RUNS},
    {step_filter_options, BOTH_RUNS, .heading = FILTER_HEADING},
    {work_filter_options, BOTH_RUNS},
    {input_options, BOTH_RUNS, .heading = INPUT_HEADING},
    {jobs_options, BOTH_RUNS},
    {0},
};

static int command_diff(int argc, char **argv)
{
    SCOPED(diff_deinit)
    struct diff diff = {.printer = {.file = stdout, .width = terminal_width()},
                        .by = NONE,
                        .top = NONE,
                        .limit_percent = -1,
                        .runs = {{.selection.metric = NONE}, {.selection.metric = NONE}}};
    int status;
    char **paths = parse_options(&diff_command, argc, argv, &diff, &status);
    if (!paths)
        return status;
    struct selection *chosen = &diff.runs[OLD].selection;
    diff.judges_jobs = (chosen->metric == NONE || chosen->metric == REPORT_WALL) &&
                       filter_keeps_all(&chosen->filter);
    if (chosen->metric == NONE)
        chosen->metric = diff.runs[NEW].selection.metric = REPORT_TIME;
    if (selection_check_grouping(&diff.runs[OLD].selection, "diff", diff.by))
        return EXIT_USAGE;
    if (argv + argc - paths != SIDES)
        return usage_error("diff", "give two runs, the old and the new");
    rows_choose_format(&diff.printer, diff.format);
    for (struct run *run = diff.runs; run < diff.runs + SIDES; run++)
        run->selection.metric = metric_as_single(run->selection.metric);
    return conclude(print_diff(&diff, paths));
}

const struct command diff_command = {
    .name = "diff",
    .purpose = "compare two runs by module and by line",
    .introduction = "Example:\n"
                    "  kblame diff before/ after/ --fail-above 5\n"
                    "\n"
                    "Usage: kblame diff OLD NEW [OPTION]...\n"
                    "Compares the time per step of two runs, by module and by line, and marks the\n"
                    "changes that step-to-step noise explains. OLD and NEW are each one INPUT.\n",
    .groups = groups,
    .run = command_diff,
};
