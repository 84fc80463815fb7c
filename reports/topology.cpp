// Where the messages went, from left to right. Graphviz lays this one out.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/canvas.h"
#include "reports/pictures.h"

namespace weir::reports {
namespace {

/// Applications run in this one.
constexpr const char* kHome = "default";

void add_step(const TrackingEvent& event, Traffic& traffic) {
  using enum TrackingEvent::Step;
  const bool is_result = event.topic == "$result";
  const Station payload{kHome, Station::Kind::payload,
                        is_result            ? "results"
                        : event.type.empty() ? "with no type"
                                             : event.type,
                        event.topic};
  if (event.step == sent || event.step == requested) {
    const std::string sender = event.consumer.empty()
                                   ? event.instance.substr(0, event.instance.find('@'))
                                   : event.consumer;
    traffic.add({kHome, Station::Kind::sender, sender}, payload, {});
  } else if (event.step == invoked && event.count == 1) {
    traffic.add(payload, {kHome, Station::Kind::consumer, event.consumer}, {});
  }
}

class Graph {
 public:
  explicit Graph(const Traffic& traffic) : traffic_(traffic) {
    for (const auto& [way, counts] : traffic.ways) stations_.insert({way.first, way.second});
    for (const auto& [topic, count] : traffic.published) stations_.insert(topic);
  }

  [[nodiscard]] std::vector<std::string> namespaces() const {
    std::set<std::string> names;
    for (const Station& each : stations_) names.insert(each.namespace_name);
    return {names.begin(), names.end()};
  }

  [[nodiscard]] std::string body(const std::string& namespace_name) const {
    std::map<std::string, std::string> by_stream;
    for (const Station& each : stations_) {
      if (each.namespace_name == namespace_name) by_stream[each.within] += node(each);
    }
    std::string dot;
    for (const auto& [stream, nodes] : by_stream) {
      dot += stream.empty()
                 ? nodes
                 : fmt::format(
                       "  subgraph cluster_{} {{\n  label={}; labeljust=c; fontsize=11; "
                       "color=\"{}\"; style=rounded;\n{}  }}\n",
                       dot.size(), as_label(clip(stream, 40)), ink_of(Tone::info), nodes);
    }
    for (const auto& [way, counts] : traffic_.ways) {
      if (way.first.namespace_name == namespace_name) dot += edge(way.first, way.second, counts);
    }
    return dot;
  }

 private:
  [[nodiscard]] std::string id_of(const Station& station) const {
    return fmt::format("s{}", std::distance(stations_.begin(), stations_.find(station)));
  }

  [[nodiscard]] std::string node(const Station& station) const {
    struct Look {
      const char* caption;
      const char* shape;
      Tone tone;
    };
    constexpr std::array<Look, 10> kLooks{{{"sender\n", "box", Tone::plain},
                                           {"topic\n", "box", Tone::plain},
                                           {"", "box", Tone::info},
                                           {"stream\n", "cylinder", Tone::info},
                                           {"queue\n", "cylinder", Tone::warning},
                                           {"state\n", "cylinder", Tone::info},
                                           {"consumer\n", "box", Tone::good},
                                           {"", "box", Tone::good},
                                           {"subscribers\n", "box", Tone::good},
                                           {"", "box", Tone::faint}}};
    const Look& look = kLooks.at(static_cast<std::size_t>(station.kind));
    std::string label = look.caption + clip(station.name, 40);
    if (const auto count = traffic_.published.find(station); count != traffic_.published.end()) {
      label += fmt::format("\n{} published", count->second);
    }
    return fmt::format("  {} [label={}, shape={}, color=\"{}\", fillcolor=\"{}\"];\n",
                       id_of(station), as_label(label), look.shape, ink_of(look.tone),
                       fill_of(look.tone));
  }

  [[nodiscard]] std::string edge(const Station& from, const Station& to,
                                 const std::map<std::string, std::uint64_t>& counts) const {
    const bool bound = from.kind == Station::Kind::topic;
    std::vector<std::string> lines;
    for (const auto& [label, count] : counts) {
      lines.push_back(fmt::format("{}{}{}", count,
                                  label.empty() ? ""
                                  : bound       ? " by "
                                                : " ",
                                  clip(label, 30)));
    }
    return fmt::format("  {} -> {} [label={}{}];\n", id_of(from), id_of(to),
                       as_label(fmt::to_string(fmt::join(lines, "\n"))),
                       to.kind >= Station::Kind::subscription ? ", style=dashed" : "");
  }

  const Traffic& traffic_;
  std::set<Station> stations_;
};

}  // namespace

Result<std::string> draw_topology(const Recording& recording, const std::string& namespace_name) {
  Traffic traffic = recording.traffic;
  for (const Step& step : recording.steps) add_step(step.event, traffic);
  const Graph graph(traffic);
  const std::vector<std::string> known = graph.namespaces();
  if (!namespace_name.empty() && std::ranges::count(known, namespace_name) == 0) {
    return no_such_subject("namespace", namespace_name, known);
  }
  if (known.empty())
    return Canvas(recording, "Topology", "No message was sent, so there is nothing to draw.", 500)
        .dot();
  const std::string& shown = namespace_name.empty() ? known.front() : namespace_name;
  std::string heading = fmt::format("Where the messages of the namespace {} went\n{}\n",
                                    clip(shown, 40), clip(recording.source, 80));
  heading += "The numbers count messages, a binding follows \"by\", and repeats count again.\n";
  if (recording.failure)
    heading += fmt::format("The run fails {}.\n", clip(recording.failure->check, 60));
  return fmt::format(
      "digraph weir {{\n"
      "  graph [rankdir=LR, pad=0.25, nodesep=0.22, ranksep=0.5, bgcolor=white, fontname=\"{0}\", "
      "fontsize=13,\n"
      "         labelloc=t, labeljust=l, label={1}];\n"
      "  node [fontname=\"{0}\", fontsize=11, style=\"filled,rounded\", penwidth=0.8, "
      "height=0.3];\n"
      "  edge [fontname=\"{0}\", fontsize=10, arrowsize=0.7, color=\"{2}\"];\n{3}}}\n",
      kFont, as_label(heading + '\n', "\\l"), ink_of(Tone::faint), graph.body(shown));
}

}  // namespace weir::reports
