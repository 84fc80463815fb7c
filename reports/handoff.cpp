// A partition's owners over time: a column for each group, and a row for each step.

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/callbacks.h"
#include "reports/chart.h"
#include "reports/pictures.h"

namespace weir::reports {
namespace {

enum class Standing : std::uint8_t { copying, serving, frozen, superseded };

/// What happened to one partition. Every replica reports each step, and the first report counts.
class Chronicle {
 public:
  struct Entry {
    Instant at;
    std::string text;
    Tone tone = Tone::plain;
    /// From here on.
    std::map<GroupId, std::pair<Standing, Epoch>> groups{};
  };

  void add(const NodeReport& report) {
    now_ = report.at;
    std::visit(
        Overloaded{[&](const trace::ReplicaChanged& change) { add(report.node, change); },
                   [&](const trace::Written& write) { count(taken_, write.expected, write.index); },
                   [&](const trace::Fenced& write) { count(fenced_, write.expected, write.index); },
                   [&](const trace::HandoffDecided& decided) { add(decided); },
                   [&](const trace::Frozen& step) { add(step); },
                   [&](const trace::Thawed& step) { add(step); },
                   [&](const trace::Activated& step) { add(step); }, [](const auto&) {}},
        report.event);
  }

  /// Sums up the writes since the last step.
  void flush() {
    std::vector<Entry> runs;
    for (const auto& [epoch, run] : std::exchange(taken_, {})) {
      runs.push_back({run.since,
                      fmt::format("{} taken in epoch {}", counted(run.writes, "write"), epoch),
                      Tone::good, groups_});
    }
    for (const auto& [epoch, run] : std::exchange(fenced_, {})) {
      runs.push_back({run.since,
                      fmt::format("{} for epoch {} fenced, to be sent again",
                                  counted(run.writes, "write"), epoch),
                      Tone::bad, groups_});
      fenced += run.writes;
    }
    std::ranges::sort(runs, {}, &Entry::at);
    entries.insert(entries.end(), runs.begin(), runs.end());
  }

  std::vector<Entry> entries;
  std::map<GroupId, std::set<NodeId>> members;
  std::uint64_t commits = 0;
  std::uint64_t aborts = 0;
  std::uint64_t fenced = 0;

 private:
  struct Run {
    Instant since;
    std::uint64_t writes = 0;
  };

  void count(std::map<Epoch, Run>& runs, const Route& route, LogIndex index) {
    if (index != LogIndex() && !counted_.emplace(route.epoch, index).second) return;
    ++runs.try_emplace(route.epoch, Run{now_}).first->second.writes;
  }

  /// False if it has been reported before. Otherwise the caller goes on to `note` it.
  bool is_news(std::string_view step, std::uint64_t number) {
    if (!reported_.emplace(step, number).second) return false;
    flush();
    return true;
  }

  void note(std::string text, Tone tone) {
    entries.push_back({now_, std::move(text), tone, groups_});
  }

  void add(NodeId node, const trace::ReplicaChanged& change) {
    const GroupId group = change.group;
    if (change.step == trace::ReplicaStep::created) {
      const bool first = members.empty();
      members[group].insert(node);
      if (!is_news("created", group.value)) return;
      groups_[group] = {first ? Standing::serving : Standing::copying, Epoch(1)};
      note(fmt::format(fmt::runtime(first ? "group {} is the first owner"
                                          : "group {} is made, and copies the partition"),
                       group),
           Tone::info);
    } else if (change.step == trace::ReplicaStep::removed && groups_.contains(group) &&
               groups_[group].first == Standing::superseded && is_news("removed", group.value)) {
      groups_.erase(group);
      note(fmt::format("group {} is deleted", group), Tone::faint);
    }
  }

  void supersede(Standing which) {
    for (auto& [group, state] : groups_) {
      if (state.first == which) state.first = Standing::superseded;
    }
  }

  void add(const trace::HandoffDecided& decided) {
    using enum trace::Decision;
    if (decided.decision == ended || !is_news(to_string(decided.decision), decided.handoff.value))
      return;
    if (decided.decision == begun)
      return note(fmt::format("handoff {} begins", decided.handoff), Tone::info);
    const bool moved = decided.decision == committed;
    ++(moved ? commits : aborts);
    supersede(moved ? Standing::frozen : Standing::copying);
    note(fmt::format("handoff {} is {}", decided.handoff,
                     moved ? "committed: the route switches" : "aborted"),
         moved ? Tone::info : Tone::warning);
  }

  void enter(std::string_view name, const trace::HandoffStep& step, Standing standing,
             std::string_view verb, Tone tone) {
    if (!is_news(name, step.handoff.value)) return;
    groups_[step.route.group] = {standing, step.route.epoch};
    note(fmt::format("group {} {} epoch {}", step.route.group, verb, step.route.epoch), tone);
  }
  void add(const trace::Frozen& step) {
    enter(step.kName, step, Standing::frozen, "freezes: it takes no more writes in", Tone::warning);
  }
  void add(const trace::Thawed& step) {
    enter(step.kName, step, Standing::serving, "thaws, and goes on in", Tone::plain);
  }
  void add(const trace::Activated& step) {
    enter(step.kName, step, Standing::serving, "becomes the owner, in", Tone::plain);
  }

  Instant now_;
  std::map<GroupId, std::pair<Standing, Epoch>> groups_;
  std::map<Epoch, Run> taken_;
  std::map<Epoch, Run> fenced_;
  std::set<std::pair<Epoch, LogIndex>> counted_;
  std::set<std::pair<std::string_view, std::uint64_t>> reported_;
};

PartitionId partition_of(const trace::Event& event) {
  return std::visit(
      [](const auto& each) -> PartitionId {
        if constexpr (requires { each.partition; }) return each.partition;
        if constexpr (requires { each.route; }) return each.route.partition;
        if constexpr (requires { each.expected; }) return each.expected.partition;
        return {};
      },
      event);
}

constexpr std::size_t kMaxEntries = 44;
constexpr int kColumn = 112;
constexpr int kRow = 24;
constexpr int kTimes = 70;
constexpr int kRemarks = 400;

/// With the incidents that fell into a handoff among them.
std::vector<Chronicle::Entry> rows_of(const Recording& recording, const Chronicle& chronicle) {
  std::vector<Chronicle::Entry> rows;
  std::set<Instant> shown;
  for (const Chronicle::Entry& entry : chronicle.entries) {
    if (!rows.empty() && rows.back().groups.size() > 1) {
      for (const Incident& incident :
           incidents_during(recording, rows.back().at.time, entry.at.time)) {
        if (incident.text.starts_with("handoff") || !shown.insert(incident.from).second) continue;
        rows.push_back({std::max(incident.from, rows.back().at), describe(incident), Tone::bad,
                        rows.back().groups});
      }
    }
    rows.push_back(entry);
  }
  return rows;
}

void draw_column(Canvas& canvas, int x, GroupId group, const std::vector<Chronicle::Entry>& rows) {
  const auto state_at = [&](std::size_t row) -> std::optional<std::pair<Standing, Epoch>> {
    const auto found = rows[row].groups.find(group);
    return found == rows[row].groups.end() ? std::nullopt : std::optional(found->second);
  };
  for (std::size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    const auto state = state_at(begin);
    while (end < rows.size() && state_at(end) == state) ++end;
    if (!state) continue;
    const std::array<std::pair<std::string, Tone>, 4> looks{
        {{"copying", Tone::info},
         {fmt::format("owner, epoch {}", state->second), Tone::good},
         {"frozen", Tone::warning},
         {"not in use", Tone::faint}}};
    const auto& [label, tone] = looks.at(static_cast<std::size_t>(state->first));
    const int height = kRow * static_cast<int>(end - begin);
    canvas.box({x, 40 + kRow * static_cast<int>(begin) + height / 2}, kColumn - 10, height - 3,
               label, tone);
  }
}

std::string paint(const Recording& recording, const std::string& name, const Chronicle& chronicle) {
  std::vector<Chronicle::Entry> rows = rows_of(recording, chronicle);
  std::string explanation =
      chronicle.members.size() > 1
          ? "Each column is a group of replicas, and time runs down. Only the owner takes writes, "
            "and only those that name its epoch."
          : "The run had no handoff of it, so one group of replicas owned it throughout.";
  if (rows.size() > kMaxEntries) {
    explanation += fmt::format(" The last {} left out.",
                               counted(rows.size() - kMaxEntries, "step is", "steps are"));
    rows.resize(kMaxEntries);
  }
  std::set<GroupId> groups;
  for (const Chronicle::Entry& row : rows) {
    for (const auto& [group, state] : row.groups) groups.insert(group);
  }
  const int remarks = kTimes + kColumn * static_cast<int>(groups.size()) + 8;
  Canvas canvas(recording, "The owners of " + name, explanation, remarks + kRemarks);
  int x = kTimes + kColumn / 2;
  for (const GroupId group : groups) {
    const auto nodes = chronicle.members.find(group);
    canvas.tag({x, 8}, fmt::format("group {}", group), Tone::plain);
    if (nodes != chronicle.members.end())
      canvas.tag({x, 24}, fmt::format("n{}", fmt::join(nodes->second, " n")), Tone::faint);
    draw_column(canvas, std::exchange(x, x + kColumn), group, rows);
  }
  int y = 40 - kRow / 2;
  for (const Chronicle::Entry& row : rows) {
    canvas.text({0, y += kRow}, seconds(row.at.time), Tone::faint, 10);
    canvas.text({remarks, y}, clip(row.text, 64), row.tone);
  }
  return canvas.dot();
}

}  // namespace

Result<std::string> draw_handoff(const Recording& recording, const std::string& partition) {
  std::map<std::string, Chronicle> chronicles;
  for (const NodeReport& report : recording.reports) {
    const PartitionId id = partition_of(report.event);
    const auto named = recording.partition_names.find(id);
    std::string name = id == kCatalogPartition ? "catalog" : fmt::format("deleted/{}", id);
    if (named != recording.partition_names.end()) name = named->second;
    chronicles[name.starts_with("default/") ? name.substr(name.find('/') + 1) : name].add(report);
  }
  std::vector<std::string> known;
  for (auto& [name, chronicle] : chronicles) {
    chronicle.flush();
    known.push_back(name);
  }
  if (!partition.empty() && !chronicles.contains(partition)) {
    return no_such_subject("partition", partition, std::move(known));
  }
  if (chronicles.empty())
    return Canvas(recording, "Handoffs", "The run had no partition.", kRemarks).dot();
  const auto interest = [&partition](const auto& each) {
    const Chronicle& chronicle = each.second;
    return std::tuple(each.first == partition, chronicle.commits + chronicle.aborts > 0,
                      chronicle.commits > 0, chronicle.fenced > 0, each.first != "catalog",
                      chronicle.commits + chronicle.aborts);
  };
  const auto& [name, chronicle] = *std::ranges::max_element(chronicles, {}, interest);
  return paint(recording, name, chronicle);
}

}  // namespace weir::reports
