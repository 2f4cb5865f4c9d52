// The filters, the totals, how much has a line, and why not all.

function reasonRows(parts, whole) {
  const doubtful = parts.filter((part) => part.call.reason);
  return groupParts(doubtful, ({ call }) => `${call.match} ${call.reason}`).map((group) => {
    const { match, reason } = group.parts[0].call;
    const share = element("b", "", formatShare(group.time, whole));
    return element("li", "reason", share, span(`match ${match}`, match), span("", ...withCode(reason)));
  });
}

const NOTABLE_SHARE = 0.01;

// A call's division is in the words of model/division.c.
function doubtOfDivision({ call }) {
  if (call.parts.every((part) => part.line === call.parts[0].line)) return "";
  if (!call.division?.startsWith("measured")) return "an estimate, which can name the wrong line";
  return call.division.includes("averaged")
    ? "samples that are averaged over several places in the model, since those compile to the same code"
    : "";
}

function notices({ report, metric, profiles, parts, whole }) {
  const texts = report.filtered ? ["Filters were given, so this is only a part of the profile."] : [];
  if (profiles.some((profile) => profile.sampled)) {
    texts.push("This recording is sampled: times and calls are estimates for the whole run.");
  }
  const isTime = report.metrics.find(({ name }) => name === metric).unit === "ns";
  for (const { key, time } of isTime ? groupParts(parts, doubtOfDivision) : []) {
    if (key && time > NOTABLE_SHARE * whole) {
      const share = formatShare(time, whole);
      texts.push(`${share} of this time is in fused kernels, divided among their lines by ${key}.`);
    }
  }
  const cut = profiles.filter((profile) => profile.cut).map((profile) => profile.name);
  if (cut.length) texts.push(`Cut short, so later work is missing: ${listSome(cut, 4)}`);
  return texts.map((text) => element("li", "", text));
}

function clockName(profiles) {
  const onDevice = profiles.filter((profile) => profile.onDevice).length;
  return onDevice === profiles.length ? "GPU" : onDevice ? "GPU and CPU" : "CPU";
}

function describeTotals(metric, profiles, parts, whole) {
  if (metric === "wall") {
    const causes = groupParts(parts, (part) => part.call.cause);
    const shares = causes.map(({ key, time }) => `${formatShare(time, whole)} ${key}`);
    return `${formatAmount(whole)} of wall time: ${shares.join(", ")}`;
  }
  if (metric === "memory") return `${formatAmount(whole)} of memory at the peak`;
  if (metric === "flops") return `${formatAmount(whole)} in ${counted(launchesOf(parts), "call")}`;
  if (metric === "sync") {
    return `${formatAmount(whole)} of waiting for the GPU in ${counted(launchesOf(parts), "call")}`;
  }
  const about = profiles.some((profile) => profile.sampled) ? "about " : "";
  const calls = counted(launchesOf(parts), "call");
  const kernels = counted(new Set(parts.map((part) => part.call.kernel)).size, "kernel");
  return `${about}${formatAmount(whole)} of ${clockName(profiles)} time in ${calls} of ${kernels}`;
}

function drawSummary(view) {
  const { report, metric, profiles, parts, whole } = view;
  byId("totals").textContent = describeTotals(metric, profiles, parts, whole);

  const attributed = sum(parts, (part) => (part.line ? part.time : 0));
  byId("attributed").textContent = `${formatShare(attributed, whole)} attributed to a line`;
  const segments = [];
  const legend = [];
  const groups = groupParts(parts, (part) => part.call.match);
  for (const match of report.matches) {
    const time = groups.find((group) => group.key === match)?.time;
    if (!time) continue;
    segments.push(span(match));
    segments.at(-1).style.width = `${(100 * time) / whole}%`;
    legend.push(span(`match ${match}`, `${formatShare(time, whole)} ${match}`));
  }
  byId("coverage").replaceChildren(...segments);
  byId("matches").replaceChildren(...legend);
  byId("reasons").replaceChildren(...reasonRows(parts, whole));
  byId("notices").replaceChildren(...notices(view));

  const columns = new Set(parts.map((part) => part.line && phaseColumn(part.call)));
  for (const column of PHASE_COLUMNS) {
    document.body.classList.toggle(`no-${column}`, !columns.has(column));
  }
  const { hasCalls } = report.metrics.find(({ name }) => name === metric);
  document.body.classList.toggle("no-calls", !hasCalls);
}

// `chosen` is one of the profiles of any metric, or null for all.
const isOf = (chosen) => (profile) =>
  !chosen || (profile.name === chosen.name && profile.rank === chosen.rank);

function addButton(group, value, label) {
  const button = element("button", "", label);
  button.value = value;
  byId(group).append(button);
}

// Call once, when the kernels' times have been measured.
function setUpFilters(report) {
  const profiles = report.profilesOf("time");
  for (const { name, label } of report.metrics) {
    if (report.profilesOf(name).length) addButton("metrics", name, label);
  }
  const title = profiles.length === 1 ? profiles[0].name : counted(profiles.length, "profile");
  withTitle(byId("title"), title).textContent = title;
  document.title = `${title} · kblame`;

  const ranks = new Set(profiles.map((profile) => profile.rank));
  const byRank = ranks.size === profiles.length && !ranks.has(-1);
  byId("rank").hidden = profiles.length < 2;
  byId("rank").append(new Option(byRank ? "All ranks, summed" : "All profiles, summed", ""));
  profiles.forEach((profile, index) => {
    const name = byRank ? `Rank ${profile.rank}` : profile.name;
    byId("rank").append(new Option(`${name}: ${formatTime(profile.time)}`, index));
  });

  const ran = new Set(report.calls.map((call) => call.phase));
  const phases = ["forward", "backward", "optimizer"].filter((phase) => ran.has(phase));
  byId("phases").hidden = phases.length < 2;
  for (const phase of ["", ...phases]) addButton("phases", phase, phase || "All phases");
}
