#pragma once

// Graphviz DOT in which everything has its place. Lengths are in points, and y grows downwards.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "reports/recording.h"

namespace weir::reports {

enum class Tone : std::uint8_t { plain, faint, info, good, warning, bad };
std::string_view ink_of(Tone tone);
std::string_view fill_of(Tone tone);

inline constexpr std::string_view kFont = "DejaVu Sans,Verdana,sans-serif";

/// As a DOT string that shows any bytes as text. A line feed in `lines` is no user's: `clip` has
/// removed those. `ending` closes each line, and so aligns it.
std::string as_label(std::string_view lines, std::string_view ending = "\\n");
/// One line of valid UTF-8, of at most this many characters.
std::string clip(std::string_view text, std::size_t characters);
/// The same for each of a few lines, broken at blanks.
std::vector<std::string> wrap(std::string_view text, std::size_t characters, std::size_t lines);
/// Such as "1 batch" and "3 batches". With no plural, it adds an s.
std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural = {});
/// In seconds, to the millisecond.
std::string seconds(Duration time);

struct Point {
  int x = 0;
  int y = 0;
};

class Canvas {
 public:
  /// A node's name. The default is none.
  using Handle = std::string;

  /// What one character of ordinary text takes, at most and on average.
  static constexpr int kCharacterWidth = 7;

  /// Writes the title, the recording's source and failure, and `explanation` above y = 0.
  Canvas(const Recording& recording, std::string_view title, std::string_view explanation,
         int width);

  Handle box(Point centre, int width, int height, std::string_view label, Tone tone);
  /// A box with no text and no fill, around others.
  void frame(Point corner, int width, int height);
  /// Its left end is at `start`.
  void text(Point start, std::string_view line, Tone tone, int size = 11, bool bold = false);
  /// It hides the lines behind it.
  void tag(Point centre, std::string_view line, Tone tone);

  struct Stroke {
    Tone tone = Tone::plain;
    bool dashed = false;
    bool arrow = true;
    /// The nodes that it joins, if any.
    Handle from{};
    Handle to{};
    std::string label{};
    Point label_at{};
  };
  void line(const std::vector<Point>& path, const Stroke& stroke);

  [[nodiscard]] std::string dot() const { return dot_ + "}\n"; }

 private:
  Handle node(Point centre, const std::string& attributes);

  std::string dot_;
  std::uint64_t nodes_ = 0;
};

}  // namespace weir::reports
