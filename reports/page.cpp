#include "reports/page.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/canvas.h"
#include "reports/markup.h"
#include "reports/pictures.h"
#include "reports/render.h"
#include "reports/timeline.h"

namespace weir::reports {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 15px/1.4 system-ui, sans-serif; color: #1f2933; margin: 0 auto; max-width: 1220px;
       padding: 14px 24px }
header { border-left: 8px solid #1e6b3a; background: #dff3e4; padding: 8px 16px }
header.failed { border-color: #b3261e; background: #fde3e1 }
h1 { font-size: 21px; margin: 0 }
h2 { font-size: 16px; margin: 14px 0 4px }
p { margin: 4px 0 }
small, .faint { color: #616e7c; font-weight: normal }
code, pre, .lines, td { font: 12.5px/1.5 ui-monospace, "DejaVu Sans Mono", monospace }
.lines { margin: 0; padding-left: 28px; white-space: pre-wrap; overflow-wrap: anywhere }
.proof li::marker { color: #b3261e; font-weight: bold }
.columns { display: grid; grid-template-columns: 3fr 2fr; gap: 24px }
svg { max-width: 100%; height: auto }
summary { cursor: pointer; font-weight: bold; margin-top: 10px }
input { font: inherit; width: 50%; padding: 4px 8px }
pre { overflow: auto; background: #f5f7fa; padding: 8px; max-height: 75vh }
)";

constexpr std::string_view kSearch = R"(
const all = document.getElementById("all").textContent.split("\n").filter(line => line);
const box = document.getElementById("search");
function show() {
  const words = box.value.toLowerCase().split(/\s+/).filter(word => word);
  const fits = (line, word) => word.length > 1 && word[0] == "-" ? !line.includes(word.slice(1))
                                                                 : line.includes(word);
  const found = all.filter(line => words.every(word => fits(line.toLowerCase(), word)));
  const most = 3000;
  document.getElementById("count").textContent = `${found.length} of ${all.length} lines` +
      (found.length > most ? `; the first ${most} are shown` : "");
  document.getElementById("found").textContent = found.slice(0, most).join("\n");
}
box.addEventListener("input", show);
show();
)";

/// The first screen has room for this many lines in each of its lists.
constexpr std::size_t kListed = 9;

std::string list_of(const std::vector<std::string>& lines, std::string_view kind) {
  std::string items;
  for (std::size_t at = 0; at < std::min(lines.size(), kListed); ++at) {
    items += "<li>" + as_markup(clip(lines[at], 400)) + "</li>";
  }
  std::string html = fmt::format(R"(<ol class="lines {}">{}</ol>)", kind, items);
  if (lines.size() <= kListed) return html;
  html += fmt::format(R"(<details><summary>{} more</summary><ol class="lines {}" start="{}">)",
                      lines.size() - kListed, kind, kListed + 1);
  for (std::size_t at = kListed; at < lines.size(); ++at) {
    html += "<li>" + as_markup(lines[at]) + "</li>";
  }
  return html + "</ol></details>";
}

std::string verdict_of(const Recording& recording) {
  const std::string source = as_markup(recording.source);
  const std::optional<BrokenPromise>& failure = recording.failure;
  if (!failure) {
    return fmt::format(
        "<header><h1>Passed <small>{}</small></h1><p>Every check held, through {} in {} of "
        "simulated time.</p></header>",
        source, counted(recording.incidents.size(), "fault"), seconds(recording.end));
  }
  return fmt::format(R"(<header class="failed"><h1>Failed: {} <small>{}</small></h1>)"
                     "<p><b>The promise:</b> {}</p><p><b>What happened:</b> {}</p></header>",
                     as_markup(failure->check), source, as_markup(failure->promise),
                     as_markup(failure->message));
}

std::string evidence_of(const Recording& recording, const Script& script) {
  std::string html = R"(<div class="columns">)";
  if (recording.failure && !recording.failure->proof.empty()) {
    html += "<div><h2>The proof <small>seconds, who, what was asked -&gt; the answer</small></h2>" +
            list_of(recording.failure->proof, "proof") + "</div>";
  }
  return html + fmt::format("<div><h2>What the run did <small>{}</small></h2>{}</div></div>",
                            as_markup(script.size), list_of(script.steps, "steps"));
}

std::string logged_of(const Recording& recording) {
  if (!recording.failure || recording.failure->logged.empty()) return {};
  return "<h2>Logged before it</h2>" + list_of(recording.failure->logged, "logged");
}

bool has_subject(const Recording& recording, Kind kind) {
  if (kind == Kind::flow) return !recording.steps.empty();
  if (kind == Kind::topology) return !recording.partition_names.empty();
  return kind != Kind::handoff || std::ranges::any_of(recording.reports, [](const auto& each) {
           return std::holds_alternative<trace::HandoffDecided>(each.event);
         });
}

std::string pictures_of(const Recording& recording) {
  std::string html;
  for (const Kind kind : {Kind::sequence, Kind::handoff, Kind::flow, Kind::topology}) {
    if (!has_subject(recording, kind)) continue;
    const Result<std::string> svg = draw(recording, kind).and_then(inline_svg);
    html += fmt::format("<details open><summary>Picture: {}</summary>{}</details>\n",
                        kKindNames.at(static_cast<std::size_t>(kind)),
                        svg ? *svg : "<p>Not drawn: " + as_markup(svg.error().message) + "</p>");
  }
  return html;
}

std::string trace_of(const Recording& recording) {
  std::string text;
  for (const TraceLine& line : recording.lines)
    text += as_markup(clip(describe(line), 2000)) + '\n';
  const bool cut = recording.lines.size() == Recording::kMaxLines;
  return fmt::format(
      "<h2>The trace <small>event, seconds, who, what{}</small></h2>"
      R"(<input id="search" type="search" aria-label="Search the trace" )"
      R"(placeholder="Words that a line must have, and -words that it must not"> )"
      R"(<span id="count" class="faint"></span><pre id="found"></pre>)"
      R"(<pre id="all" hidden>{}</pre><script>{}</script>)",
      cut ? "; only its start is here" : "", text, kSearch);
}

}  // namespace

std::string page(const Recording& recording, const Script& script) {
  return fmt::format(
      R"(<!doctype html><html lang="en"><head><meta charset="utf-8">)"
      R"(<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">)"
      "<title>{}: {}</title><style>{}</style></head><body>\n{}\n{}\n"
      "<h2>Timeline <small>{}</small></h2>{}\n{}{}\n"
      "<p>Replay it with <code>{}</code></p>\n{}{}\n"
      "<details><summary>The plan</summary><pre>{}</pre></details></body></html>\n",
      recording.failure ? "Failed" : "Passed", as_markup(recording.source), kStyle,
      verdict_of(recording), evidence_of(recording, script),
      recording.failure ? "simulated time; a number marks that line of the proof"
                        : "simulated time",
      timeline_svg(recording), logged_of(recording), chance_section(recording, script.chances),
      as_markup(script.replay_command), pictures_of(recording), trace_of(recording),
      as_markup(script.plan));
}

}  // namespace weir::reports
