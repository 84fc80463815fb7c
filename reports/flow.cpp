// The tracker's loop for each consumer, with how often each step was taken.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/canvas.h"
#include "reports/pictures.h"

namespace weir::reports {
namespace {

/// What all trackers of one consumer did.
class Tally {
 public:
  using Kind = TrackingEvent::Step;

  void add(const TrackingEvent& event) {
    Tracker& tracker = trackers_[tracker_key_of(event)];
    ++steps_[event.step];
    if (event.step == Kind::missed) missed += event.count;
    if (event.step == Kind::fetched) {
      ++(event.count > 0 ? batches : empty_fetches);
      if (tracker.stored) ++continued;
      if (tracker.taken) ++unstored;
      tracker = {};
    } else if (event.step == Kind::unmatched || (event.step == Kind::invoked && event.count == 1)) {
      take(tracker, event);
    } else if (event.step == Kind::stored || event.step == Kind::refused) {
      ++(tracker.taken ? finished : skipped);
      tracker = {.stored = event.step == Kind::stored};
    }
  }

  [[nodiscard]] std::uint64_t count(Kind step) const {
    const auto found = steps_.find(step);
    return found == steps_.end() ? 0 : found->second;
  }
  [[nodiscard]] std::uint64_t trackers() const { return trackers_.size(); }
  [[nodiscard]] std::uint64_t outcomes() const {
    return count(Kind::handled) + count(Kind::rejected) + count(Kind::failed);
  }

  std::uint64_t batches = 0;
  std::uint64_t empty_fetches = 0;
  std::uint64_t missed = 0;
  /// The first messages of their batches, and the others.
  std::uint64_t first_messages = 0;
  std::uint64_t further_messages = 0;
  /// Without retries.
  std::uint64_t calls = 0;
  std::uint64_t redeliveries = 0;
  /// Positions that were sent after some message, or after none; and batches that sent none.
  std::uint64_t finished = 0;
  std::uint64_t skipped = 0;
  std::uint64_t unstored = 0;
  /// Fetches after a stored position.
  std::uint64_t continued = 0;

 private:
  struct Tracker {
    /// The latest message of its batch.
    std::optional<Offset> taken{};
    bool stored = false;
  };

  void take(Tracker& tracker, const TrackingEvent& event) {
    if (tracker.taken != event.index) ++(tracker.taken ? further_messages : first_messages);
    tracker.taken = event.index;
    if (event.step == Kind::unmatched) return;
    ++calls;
    if (!delivered_.emplace(expected_handling_of(event), event.index).second) ++redeliveries;
  }

  std::map<Kind, std::uint64_t> steps_;
  std::map<TrackerKey, Tracker> trackers_;
  std::set<std::pair<std::pair<TrackerKey, std::string>, Offset>> delivered_;
};

/// One consumer's loop: a column of steps, with its edges on both sides and remarks on the right.
class Panel {
 public:
  static constexpr int kWidth = 590;
  static constexpr int kHeight = 600;

  Panel(Canvas& canvas, Point corner, const Tally& tally)
      : canvas_(canvas), corner_(corner), tally_(tally) {}

  void draw(const std::string& consumer, const std::string& stream) {
    canvas_.frame(corner_, kWidth - 16, kHeight - 16);
    canvas_.text({corner_.x + 12, corner_.y + 20}, clip(consumer, 50), Tone::plain, 13,
                 /*bold=*/true);
    canvas_.text({corner_.x + 12, corner_.y + 38},
                 fmt::format("tracks {}, with {} in all", clip(stream, 40),
                             counted(tally_.trackers(), "tracker")),
                 Tone::faint);
    for (const char* label : {"Fetch a batch", "Batch interceptors", "Take the next message",
                              "Invoke its handlers", "Publish their results", "More messages?",
                              "Store the position", "Maximum index reached?"}) {
      const auto row = static_cast<Row>(boxes_.size());
      boxes_.push_back(canvas_.box(at(0, row), 2 * kHalfWidth, 2 * kHalfHeight, label, Tone::info));
    }
    boxes_.push_back(canvas_.box(at(0, stop), 70, 2 * kHalfHeight, "Stop", Tone::faint));
    draw_edges();
    draw_remarks();
  }

 private:
  using Kind = Tally::Kind;
  enum Row : std::uint8_t { fetch, intercept, next, invoke, publish, more, store, limit, stop };

  static constexpr int kHalfWidth = 82;
  static constexpr int kHalfHeight = 14;

  [[nodiscard]] Point at(int dx, Row row, int dy = 0) const {
    return {corner_.x + 190 + dx, corner_.y + 78 + 60 * row + dy};
  }

  [[nodiscard]] Canvas::Stroke stroke(Row from, Row to, std::uint64_t count, std::string label,
                                      Point where) const {
    return {count > 0 ? Tone::plain : Tone::faint,
            count == 0,
            true,
            boxes_.at(from),
            boxes_.at(to),
            std::move(label),
            where};
  }

  void down(Row from, std::uint64_t count, const std::string& label) {
    const auto to = static_cast<Row>(from + 1);
    const int aside = 8 + static_cast<int>(label.size()) * 3;
    canvas_.line({at(0, from, kHalfHeight), at(0, to, -kHalfHeight)},
                 stroke(from, to, count, label, at(aside, from, 29)));
  }

  /// `lane` is how far it runs from the middle, on the left if it is negative.
  void around(Row from, Row to, int lane, std::uint64_t count, const std::string& label) {
    const int side = lane < 0 ? -kHalfWidth : kHalfWidth;
    const int half_label = static_cast<int>(label.size()) * 3;
    canvas_.line({at(side, from), at(lane, from), at(lane, to), at(side, to)},
                 stroke(from, to, count, label,
                        lane < 0 ? at(side - 8 - half_label, from, 11)
                                 : at(lane + 8 + half_label, from, 4)));
  }

  void draw_edges() {
    const std::uint64_t stored = tally_.count(Kind::stored);
    const std::uint64_t unmatched = tally_.count(Kind::unmatched);
    down(fetch, tally_.batches, counted(tally_.batches, "batch", "batches"));
    down(intercept, tally_.first_messages, std::to_string(tally_.first_messages));
    down(next, tally_.calls, counted(tally_.calls, "call"));
    down(invoke, tally_.outcomes(), fmt::format("{} ended", tally_.outcomes()));
    down(publish, tally_.outcomes(), std::to_string(tally_.outcomes()));
    down(more, tally_.finished, fmt::format("no: {}", tally_.finished));
    down(store, stored, fmt::format("{} stored", stored));
    down(limit, tally_.count(Kind::stopped),
         fmt::format("yes, or told to stop: {}", tally_.count(Kind::stopped)));
    around(more, next, -140, tally_.further_messages,
           fmt::format("yes: {}", tally_.further_messages));
    around(limit, fetch, -172, tally_.continued, fmt::format("no: {}", tally_.continued));
    around(next, more, 104, unmatched, fmt::format("no handler takes it: {}", unmatched));
  }

  struct Remark {
    std::uint64_t count = 0;
    const char* text = "";
    Tone tone = Tone::faint;
  };

  void remarks(Row row, std::vector<Remark> all) {
    constexpr int kLine = 17;
    std::erase_if(all, [](const Remark& each) { return each.count == 0; });
    int dy = -kLine * (static_cast<int>(all.size()) - 1) / 2;
    for (const Remark& each : all) {
      const std::string line = fmt::format("{} {}", each.count, each.text);
      if (each.tone == Tone::faint) {
        canvas_.text(at(118, row, dy), line, each.tone);
      } else {
        canvas_.box(at(245, row, dy), 256, kLine - 2, line, each.tone);
      }
      dy += kLine;
    }
  }

  void draw_remarks() {
    const std::uint64_t retries = tally_.count(Kind::invoked) - tally_.calls;
    const std::uint64_t cut_off = tally_.calls - std::min(tally_.calls, tally_.outcomes());
    remarks(fetch, {{tally_.count(Kind::claimed), "with a new claim of segments"},
                    {tally_.empty_fetches, "had no message for the tracker"},
                    {tally_.count(Kind::paused), "put off by the flow regulator", Tone::warning},
                    {tally_.missed, "missed: retention had removed them", Tone::bad}});
    remarks(invoke, {{tally_.redeliveries, "redelivered", Tone::warning},
                     {retries, "tried again after throwing", Tone::warning},
                     {cut_off, "never returned", Tone::bad},
                     {tally_.count(Kind::failed), "failed for good, to the error log", Tone::bad}});
    remarks(publish,
            {{tally_.count(Kind::sent), "sent and stored"},
             {tally_.count(Kind::rejected), "answered with a rejection"},
             {tally_.count(Kind::deduplicated), "sent again, and deduplicated", Tone::warning}});
    remarks(store, {{tally_.skipped, "came straight from an empty fetch"},
                    {tally_.unstored, "not stored after their batch"},
                    {tally_.count(Kind::refused), "refused: the claim had moved", Tone::bad}});
  }

  Canvas& canvas_;
  Point corner_;
  const Tally& tally_;
  std::vector<Canvas::Handle> boxes_;
};

}  // namespace

Result<std::string> draw_flow(const Recording& recording, const std::string& consumer) {
  std::map<std::pair<std::string, std::string>, Tally> tallies;
  for (const Step& step : recording.steps) {
    if (!step.event.consumer.empty())
      tallies[{step.event.consumer, step.event.stream}].add(step.event);
  }
  if (!consumer.empty()) {
    std::vector<std::string> known;
    for (const auto& [name, tally] : tallies) known.push_back(name.first);
    std::erase_if(tallies, [&](const auto& each) { return each.first.first != consumer; });
    if (tallies.empty()) return no_such_subject("consumer", consumer, std::move(known));
  }
  const int columns = tallies.size() > 4 ? 3 : tallies.size() > 1 ? 2 : 1;
  Canvas canvas(recording, "Tracking flow",
                tallies.empty()
                    ? "No tracker ran, so there is no flow to draw."
                    : "Each consumer's trackers run this loop, and the numbers say how often they "
                      "took each step. "
                      "Amber marks work that was done again, red what was cut short or refused.",
                columns * Panel::kWidth);
  int place = 0;
  for (const auto& [name, tally] : tallies) {
    const Point corner{place % columns * Panel::kWidth, place / columns * Panel::kHeight};
    Panel(canvas, corner, tally).draw(name.first, name.second);
    ++place;
  }
  return canvas.dot();
}

}  // namespace weir::reports
