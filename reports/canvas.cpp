#include "reports/canvas.h"

#include <fmt/format.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <array>

namespace weir::reports {
namespace {

constexpr int kArrowLength = 9;

double inches(int points) { return points / 72.0; }

/// Zero unless the text begins with a character that XML allows and a font can show.
std::size_t length_of_character(std::string_view text) {
  const std::string_view head = text.substr(0, 4);
  const char* end = head.data();
  if (utf8::find_invalid(head.begin(), head.end()) == head.begin()) return 0;
  const char32_t code = utf8::unchecked::next(end);
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  return control || (code & 0xFFFEU) == 0xFFFE ? 0 : static_cast<std::size_t>(end - head.data());
}

int sign_of(int number) { return static_cast<int>(number > 0) - static_cast<int>(number < 0); }

std::string place(Point point) { return fmt::format("{},{}", point.x, -point.y); }

}  // namespace

std::string_view ink_of(Tone tone) {
  constexpr std::array kInks{"#1f2933", "#7b8794", "#1d4f91", "#1e6b3a", "#9a5b00", "#b3261e"};
  return kInks.at(static_cast<std::size_t>(tone));
}

std::string_view fill_of(Tone tone) {
  constexpr std::array kFills{"#f5f7fa", "#eceff3", "#e1edfb", "#dff3e4", "#fdf0d5", "#fde3e1"};
  return kFills.at(static_cast<std::size_t>(tone));
}

std::string as_label(std::string_view lines, std::string_view ending) {
  std::string text = "\"";
  for (const char each : lines) {
    if (each == '\n') {
      text += ending;
    } else if (each == '&') {
      // Graphviz reads entities in plain labels too.
      text += "&amp;";
    } else {
      if (each == '"' || each == '\\') text += '\\';
      text += each;
    }
  }
  return text + '"';
}

std::string clip(std::string_view text, std::size_t characters) {
  std::string line;
  for (std::size_t shown = 1; !text.empty(); ++shown) {
    const std::size_t length = length_of_character(text);
    const std::size_t taken = std::max<std::size_t>(length, 1);
    if (shown >= characters && text.size() > taken) return line + "…";
    line += length > 0 ? text.substr(0, length) : text.front() == '\n' ? " " : "?";
    text.remove_prefix(taken);
  }
  return line;
}

std::vector<std::string> wrap(std::string_view text, std::size_t characters, std::size_t lines) {
  std::vector<std::string> wrapped;
  while (text.size() > characters && wrapped.size() + 1 < lines) {
    const std::size_t blank = text.rfind(' ', characters);
    if (blank == std::string_view::npos) break;
    wrapped.push_back(clip(text.substr(0, blank), characters));
    text.remove_prefix(blank + 1);
  }
  if (!text.empty()) wrapped.push_back(clip(text, characters));
  return wrapped;
}

std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural) {
  if (count == 1 || plural.empty())
    return fmt::format("{} {}{}", count, singular, count == 1 ? "" : "s");
  return fmt::format("{} {}", count, plural);
}

std::string seconds(Duration time) {
  return fmt::format("{:.3f} s", std::chrono::duration<double>(time).count());
}

Canvas::Canvas(const Recording& recording, std::string_view title, std::string_view explanation,
               int width)
    : dot_(fmt::format("digraph weir {{\n"
                       "  graph [layout=nop2, outputorder=edgesfirst, pad=0.25, bgcolor=white];\n"
                       "  node [fontname=\"{0}\", fontsize=11, shape=box, margin=0];\n"
                       "  edge [fontname=\"{0}\", fontsize=11, arrowsize=0.8];\n",
                       kFont)) {
  constexpr int kLine = 17;
  const auto room = static_cast<std::size_t>(width / kCharacterWidth);
  const std::vector<std::string> verdict =
      recording.failure ? wrap(fmt::format("The run fails {}: {}", recording.failure->check,
                                           recording.failure->message),
                               room, 3)
                        : std::vector<std::string>();
  const std::vector<std::string> help = wrap(explanation, room, 4);
  int y = -kLine * static_cast<int>(verdict.size() + help.size() + 3);
  text({0, y - 6}, clip(title, room * 2 / 3), Tone::plain, 16, /*bold=*/true);
  text({0, y += kLine}, clip(recording.source, room), Tone::faint);
  for (const std::string& each : verdict) text({0, y += kLine}, each, Tone::bad);
  for (const std::string& each : help) text({0, y += kLine}, each, Tone::plain);
}

Canvas::Handle Canvas::node(Point centre, const std::string& attributes) {
  Handle name = fmt::format("n{}", ++nodes_);
  dot_ += fmt::format("  {} [pos=\"{}\", {}];\n", name, place(centre), attributes);
  return name;
}

Canvas::Handle Canvas::box(Point centre, int width, int height, std::string_view label, Tone tone) {
  return node(
      centre,
      fmt::format(
          R"(label={}, width={:.3f}, height={:.3f}, style="filled{}", color="{}", fontcolor="{}", fillcolor="{}", penwidth=0.8)",
          as_label(label), inches(width), inches(height), label.empty() ? "" : ",rounded",
          ink_of(tone), ink_of(tone), fill_of(tone)));
}

void Canvas::frame(Point corner, int width, int height) {
  node({corner.x + width / 2, corner.y + height / 2},
       fmt::format(R"(label="", width={:.3f}, height={:.3f}, color="#cbd2d9")", inches(width),
                   inches(height)));
}

void Canvas::text(Point start, std::string_view line, Tone tone, int size, bool bold) {
  // The text keeps to the left of a node that is a little too wide.
  const int width = 12 + static_cast<int>(line.size()) * size * (bold ? 70 : 62) / 100;
  node({start.x + width / 2, start.y},
       fmt::format(
           R"(label={}, shape=none, width={:.3f}, height=0.1, fontsize={}, fontcolor="{}"{})",
           as_label(std::string(line) + '\n', "\\l"), inches(width), size, ink_of(tone),
           bold ? ", fontname=\"DejaVu Sans Bold\"" : ""));
}

void Canvas::tag(Point centre, std::string_view line, Tone tone) {
  node(centre,
       fmt::format(R"(label={}, shape=plain, style=filled, fillcolor=white, fontcolor="{}")",
                   as_label(line), ink_of(tone)));
}

void Canvas::line(const std::vector<Point>& path, const Stroke& stroke) {
  const auto end_at = [this](const Handle& named, Point point) {
    return named.empty() ? node(point, "label=\"\", shape=none, width=0.01, height=0.01") : named;
  };
  const Handle from = end_at(stroke.from, path.front());
  const Handle to = end_at(stroke.to, path.back());
  std::vector<Point> points = path;
  std::string spline;
  if (stroke.arrow) {
    const Point before = path.at(path.size() - 2);
    spline = fmt::format("e,{} ", place(path.back()));
    points.back().x -= kArrowLength * sign_of(path.back().x - before.x);
    points.back().y -= kArrowLength * sign_of(path.back().y - before.y);
  }
  // A straight piece is a cubic curve whose control points lie on its ends.
  spline += place(points.front());
  for (std::size_t at = 1; at < points.size(); ++at) {
    spline += fmt::format(" {0} {1} {1}", place(points[at - 1]), place(points[at]));
  }
  dot_ += fmt::format(R"(  {} -> {} [pos="{}", color="{}")", from, to, spline, ink_of(stroke.tone));
  if (stroke.dashed) dot_ += ", style=dashed";
  if (!stroke.arrow) dot_ += ", arrowhead=none, penwidth=0.6";
  if (!stroke.label.empty()) {
    dot_ += fmt::format(R"(, label={}, lp="{}", fontcolor="{}")", as_label(stroke.label),
                        place(stroke.label_at), ink_of(stroke.tone));
  }
  dot_ += "];\n";
}

}  // namespace weir::reports
