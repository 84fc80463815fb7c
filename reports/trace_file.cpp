#include "reports/trace_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <utility>

#include "weir/run.h"

namespace weir {
namespace reports {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::uint64_t kTraceVersion = 1;
constexpr std::int64_t kMaxTraceBytes = std::int64_t{256} << 20U;
/// More than the longest names and key take, even if every byte is escaped.
constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20U;
constexpr std::size_t kMaxTextBytes = 1024;

constexpr std::array<std::string_view, 21> kStepNames{
    "claimed", "paused",    "fetched",   "missed",    "intercepted",  "unmatched", "invoked",
    "handled", "rejected",  "failed",    "sent",      "deduplicated", "stored",    "refused",
    "stopped", "requested", "responded", "timed_out", "executed",     "scheduled", "cancelled"};

/// Those that are left out if they are empty or zero.
void optional_fields(auto& event, auto&& visit) {
  visit("instance", event.instance), visit("consumer", event.consumer),
      visit("stream", event.stream);
  visit("partition", event.partition), visit("tracker", event.tracker),
      visit("claim", event.claim.value);
  visit("index", event.index.value), visit("count", event.count), visit("handler", event.handler);
  visit("type", event.type), visit("topic", event.topic), visit("key", event.key);
  visit("request", event.request), visit("on_every_tracker", event.on_every_tracker);
  visit("cause", event.cause);
}

template <class T>
void read_field(const Json& object, const char* name, T& value) {
  const auto found = object.find(name);
  if (found == object.end()) return;
  if constexpr (std::is_same_v<T, std::string>) {
    if (!found->is_string()) throw std::invalid_argument(fmt::format("'{}' is not a string", name));
  } else if constexpr (std::is_same_v<T, bool>) {
    if (!found->is_boolean())
      throw std::invalid_argument(fmt::format("'{}' is not true or false", name));
  } else if (!found->is_number_unsigned() ||
             found->get<std::uint64_t>() > std::numeric_limits<T>::max()) {
    throw std::invalid_argument(fmt::format("'{}' is not a whole number within its range", name));
  }
  value = found->get<T>();
}

/// Nothing for a step that a later version has added.
std::optional<TrackingEvent> event_in(const Json& object) {
  if (!object.is_object() || !object.contains("weir_trace") || !object.contains("step") ||
      !object.contains("time_us")) {
    throw std::invalid_argument(
        "it is no line of a trace, which is UTF-8 JSON with 'weir_trace', 'time_us' and 'step'");
  }
  std::uint64_t version = 0;
  read_field(object, "weir_trace", version);
  if (version > kTraceVersion) {
    throw std::invalid_argument(
        fmt::format("its version, {}, is newer than this program, which reads up to {}", version,
                    kTraceVersion));
  }
  TrackingEvent event;
  std::string step;
  std::uint64_t time = 0;
  read_field(object, "step", step);
  read_field(object, "time_us", time);
  if (time > static_cast<std::uint64_t>(Duration::max().count()))
    throw std::invalid_argument("'time_us' is out of range");
  optional_fields(event,
                  [&object](const char* name, auto& value) { read_field(object, name, value); });
  const auto known = std::ranges::find(kStepNames, step);
  if (known == kStepNames.end()) return std::nullopt;
  event.step = static_cast<TrackingEvent::Step>(known - kStepNames.begin());
  event.time = WallTime(Duration(time));
  return event;
}

/// A process that was started again may have appended to half a line.
std::string_view without_torn_start(std::string_view line) {
  const std::size_t last = line.rfind(R"({"weir_trace":)");
  const bool torn =
      line.starts_with('{') && last != std::string_view::npos && line.find('\r') > last;
  return torn ? line.substr(last) : line;
}

Result<void> load_trace(const std::string& path, std::vector<Step>& steps) {
  std::ifstream file(path, std::ios::binary);
  const auto unreadable = [&path] {
    return fail(ErrorCode::io, fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  };
  if (!file) return unreadable();
  std::string buffer(kMaxLineBytes, '\0');
  std::int64_t bytes = 0;
  for (std::uint64_t number = 1; !file.eof(); ++number) {
    const auto complain = [&](std::string_view why) {
      return fail(ErrorCode::invalid_argument, fmt::format("{}, line {}: {}", path, number, why));
    };
    if (file.getline(buffer.data(), std::ssize(buffer)).bad()) return unreadable();
    if (file.fail() && !file.eof()) return complain("it is longer than any line of a trace");
    if ((bytes += file.gcount()) > 2 * kMaxTraceBytes)
      return complain("the file is larger than any trace");
    const std::string_view line(buffer.data(),
                                static_cast<std::size_t>(file.gcount()) - (file.eof() ? 0 : 1));
    if (line.find_first_not_of(" \t\r\xEF\xBB\xBF") == std::string_view::npos) continue;
    const Json object = Json::parse(without_torn_start(line), nullptr, /*allow_exceptions=*/false);
    // A process that is still writing, or has lost its power, may have left half a line.
    if (object.is_discarded() && file.eof() && number > 1) break;
    try {
      if (std::optional<TrackingEvent> event = event_in(object))
        steps.push_back({{}, std::move(*event)});
    } catch (const std::invalid_argument& wrong) {
      return complain(wrong.what());
    }
  }
  return {};
}

class TraceWriter {
 public:
  TraceWriter(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;
  ~TraceWriter() { close(descriptor_); }

  /// With one call, so that lines do not mix and a killed process loses none.
  void append(const TrackingEvent& event) {
    if (ended_) return;
    const std::string line = trace_line(event);
    if (lseek(descriptor_, 0, SEEK_END) >= kMaxTraceBytes) return end("it has reached 256 MiB");
    errno = ENOSPC;
    if (write(descriptor_, line.data(), line.size()) != std::ssize(line)) end(std::strerror(errno));
  }

 private:
  void end(std::string_view why) {
    ended_ = true;
    std::fputs(fmt::format("weir: the trace {} ends here: {}\n", path_, why).c_str(), stderr);
  }

  int descriptor_;
  std::string path_;
  std::atomic<bool> ended_ = false;
};

}  // namespace

std::string trace_line(const TrackingEvent& event) {
  Json object{{"weir_trace", kTraceVersion},
              {"time_us", std::max<std::int64_t>(event.time.time_since_epoch().count(), 0)},
              {"step", kStepNames.at(static_cast<std::size_t>(event.step))}};
  optional_fields(event, [&object]<class T>(const char* name, const T& value) {
    if (value == T()) return;
    if constexpr (std::is_same_v<T, std::string>) {
      object[name] = value.substr(0, kMaxTextBytes);
    } else {
      object[name] = value;
    }
  });
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Result<Recording> load_traces(const std::vector<std::string>& paths) {
  Recording recording;
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    if (const Result<void> loaded = load_trace(path, recording.steps); !loaded)
      return fail(loaded.error());
    names.push_back(std::filesystem::path(path).filename());
  }
  recording.source = fmt::format("recorded in {}", fmt::join(names, ", "));
  // An instance's own steps keep their order, even if its clock has been set back.
  std::map<std::string, WallTime> latest;
  for (Step& step : recording.steps) {
    WallTime& reached = latest[step.event.instance];
    step.event.time = reached = std::max(reached, step.event.time);
  }
  std::ranges::stable_sort(recording.steps, {}, [](const Step& step) { return step.event.time; });
  std::uint64_t order = 0;
  for (Step& step : recording.steps)
    step.at = {step.event.time - recording.steps.front().event.time, ++order};
  return recording;
}

}  // namespace reports

Result<std::function<void(const TrackingEvent&)>> trace_to(const std::string& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0)
    return fail(ErrorCode::io, fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  return [writer = std::make_shared<reports::TraceWriter>(descriptor, path)](
             const TrackingEvent& event) { writer->append(event); };
}

}  // namespace weir
