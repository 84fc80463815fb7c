#include "sim/plan/plan_file.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "sim/plan/duration.h"
#include "sim/plan/schema.h"

namespace weir::sim {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxFileBytes = std::size_t{4} << 20U;
constexpr std::size_t kMaxListItems = 1000;
constexpr int kMaxDepth = 16;

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

class Writer {
 public:
  template <class T>
  static Json write(T& value) {
    if constexpr (std::is_same_v<T, Duration>) {
      return format_duration(value);
    } else if constexpr (std::is_same_v<T, NodeId>) {
      return value.value;
    } else if constexpr (std::is_enum_v<T>) {
      return name(value);
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return value;
    } else if constexpr (kIsList<T>) {
      Json list = Json::array();
      for (auto& item : value) list.push_back(write(item));
      return list;
    } else {
      Writer writer;
      schema::keys(writer, value);
      return std::move(writer.object_);
    }
  }

  template <class T>
  void operator()(const char* key, T& value, auto... /*range*/) {
    T zero{};
    if (!omit_zeros_ || write(value) != write(zero)) object_[key] = write(value);
  }
  void required(const char* key, auto& value) { (*this)(key, value); }
  void omit_zeros() { omit_zeros_ = true; }

 private:
  Json object_ = Json::object();
  bool omit_zeros_ = false;
};

[[noreturn]] void refuse(const std::string& where, const std::string& what) {
  throw std::invalid_argument((where.empty() ? "the plan" : where) + ": " + what);
}

void expect(bool holds, const Json& found, const std::string& where, std::string_view wanted) {
  if (holds) return;
  const std::string shown =
      found.is_structured() ? std::string("an ") + found.type_name() : found.dump();
  refuse(where, fmt::format("expected {}, found {}", wanted, shown));
}

class Reader {
 public:
  static void read(const Json& json, const std::string& where, Duration& value, Duration lowest,
                   Duration highest) {
    expect(json.is_string(), json, where, "a duration such as \"150ms\"");
    const Result<Duration> span = parse_duration(json.get<std::string>());
    if (!span) refuse(where, span.error().message);
    expect(
        lowest <= *span && *span <= highest, json, where,
        fmt::format("a duration from {} to {}", format_duration(lowest), format_duration(highest)));
    value = *span;
  }

  template <std::integral T>
  static void read(const Json& json, const std::string& where, T& value, auto lowest,
                   auto highest) {
    const auto fits = [&](auto number) {
      value = static_cast<T>(number);
      return std::cmp_less_equal(lowest, number) && std::cmp_less_equal(number, highest);
    };
    const bool valid = json.is_number_unsigned()
                           ? fits(json.get<std::uint64_t>())
                           : json.is_number_integer() && fits(json.get<std::int64_t>());
    expect(valid, json, where, fmt::format("a whole number from {} to {}", lowest, highest));
  }

  template <class T>
  static void read(const Json& json, const std::string& where, T& value) {
    if constexpr (std::is_same_v<T, NodeId>) {
      read(json, where, value.value, 1U, Plan::kMaxNodes);
    } else if constexpr (std::is_same_v<T, std::uint32_t>) {
      read(json, where, value, 0U, UINT32_MAX);
    } else if constexpr (std::is_enum_v<T>) {
      const auto names = names_of(value);
      const auto found = std::ranges::find(names, json.is_string() ? json.get<std::string>() : "");
      expect(found != names.end(), json, where, fmt::format("one of {}", fmt::join(names, ", ")));
      value = static_cast<T>(found - names.begin());
    } else if constexpr (std::is_same_v<T, bool>) {
      expect(json.is_boolean(), json, where, "true or false");
      value = json.get<bool>();
    } else if constexpr (std::is_same_v<T, std::string>) {
      expect(json.is_string(), json, where, "a string");
      value = json.get<std::string>();
    } else if constexpr (kIsList<T>) {
      expect(json.is_array(), json, where, "a list");
      if (json.size() > kMaxListItems) refuse(where, fmt::format("over {} items", kMaxListItems));
      for (const Json& item : json) {
        const std::string place = fmt::format("{}[{}]", where, value.size());
        read(item, place, value.emplace_back());
      }
    } else {
      expect(json.is_object(), json, where, "an object");
      Reader reader(json, where);
      schema::keys(reader, value);
      reader.finish();
    }
  }

  void operator()(const char* key, auto& value, auto... range) {
    known_.emplace_back(key);
    const auto found = object_.find(key);
    if (found != object_.end())
      read(*found, where_.empty() ? key : where_ + "." + key, value, range...);
  }
  void required(const char* key, auto& value) {
    if (!object_.contains(key)) missing_ = key;
    (*this)(key, value);
  }
  void omit_zeros() {}

 private:
  Reader(const Json& object, std::string where) : object_(object), where_(std::move(where)) {}

  // A misspelt key is both unknown and missing, and the former says more.
  void finish() const {
    for (const auto& item : object_.items()) {
      if (std::ranges::find(known_, item.key()) != known_.end()) continue;
      refuse(where_,
             fmt::format("unknown key '{}'; the keys are {}", item.key(), fmt::join(known_, ", ")));
    }
    if (!missing_.empty()) refuse(where_, fmt::format("the key '{}' is missing", missing_));
  }

  const Json& object_;
  std::string where_;
  std::vector<std::string_view> known_;
  std::string_view missing_;
};

/// Refuses a repeated key, of which the library would keep the last in silence.
Json parse_strictly(std::string_view text) {
  std::vector<std::set<std::string>> open;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMaxDepth) refuse({}, fmt::format("nested more than {} deep", kMaxDepth));
    if (event == Json::parse_event_t::object_start) open.emplace_back();
    if (event == Json::parse_event_t::object_end) open.pop_back();
    if (event == Json::parse_event_t::key &&
        !open.back().insert(parsed.get<std::string>()).second) {
      refuse({}, "an object has the key " + parsed.dump() + " twice");
    }
    return true;
  };
  return Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

/// Version 1 had at most one lull, and did not tell the faults that a seed had drawn, any of which
/// may come to nothing, from those that somebody had written down.
void migrate_from_version_1(Json& plan) {
  if (plan.contains("idle_for") && plan["idle_for"] != "0s") {
    plan["lulls"] = {{{"at", plan.value("idle_at", Json("0s"))}, {"lasts", plan["idle_for"]}}};
  }
  plan.erase("idle_at");
  plan.erase("idle_for");
  if (!plan.contains("seed") || !plan.contains("faults") || !plan["faults"].is_array()) return;
  for (Json& fault : plan["faults"]) {
    if (fault.is_object()) fault.emplace("optional", true);
  }
}

auto file_error(std::string_view verb, const std::string& path) {
  return fail(ErrorCode::io, fmt::format("cannot {} {}: {}", verb, path, std::strerror(errno)));
}

}  // namespace

std::string to_json(const std::vector<Scenario>& scenarios) {
  Json object;
  for (const Scenario& scenario : scenarios) {
    object["scenarios"].push_back({{"name", scenario.name}, {"summary", scenario.summary}});
  }
  return object.dump() + "\n";
}

std::string to_json(const Plan& plan) {
  Plan copy = plan;
  const Json object = Writer::write(copy);
  // One line for each step, which makes steps easy to delete and plans easy to compare.
  std::string text = fmt::format("{{\n  \"version\": {}", Plan::kVersion);
  for (const auto& item : object.items()) {
    const Json& value = item.value();
    text += fmt::format(",\n  \"{}\": ", item.key());
    if (value.is_array() && !value.empty() && value.front().is_object()) {
      std::vector<std::string> lines;
      for (const Json& step : value) lines.push_back(step.dump());
      text += fmt::format("[\n    {}\n  ]", fmt::join(lines, ",\n    "));
    } else {
      text += value.dump();
    }
  }
  return text + "\n}\n";
}

Result<Plan> parse_plan(std::string_view json) {
  Plan plan;
  try {
    if (json.find('\0') != std::string_view::npos) {
      refuse({}, "it holds NUL bytes, as UTF-16 does; save it as UTF-8");
    }
    Json object = parse_strictly(json);
    expect(object.is_object(), object, {}, "an object");
    if (!object.contains("version")) refuse({}, "the key 'version' is missing");
    std::uint32_t version = 0;
    Reader::read(object["version"], "version", version, 1U, UINT32_MAX);
    if (version > Plan::kVersion) {
      refuse("version", fmt::format("{} is newer than this program, which reads up to {}", version,
                                    Plan::kVersion));
    }
    object.erase("version");
    if (version == 1) migrate_from_version_1(object);
    Reader::read(object, {}, plan);
    for (FaultPlan& fault : plan.faults) {
      if (!fault.stream.empty() && fault.namespace_name.empty())
        fault.namespace_name = kStateNamespace;
    }
  } catch (const Json::exception& error) {
    const std::string what = error.what();
    return fail(ErrorCode::invalid_argument, "not valid JSON:" + what.substr(what.find(']') + 1));
  } catch (const std::invalid_argument& error) {
    return fail(ErrorCode::invalid_argument, error.what());
  }
  return validate(plan).map([&] { return std::move(plan); });
}

Result<void> save_plan(const Plan& plan, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << to_json(plan) << std::flush)) return file_error("write", path);
  return {};
}

Result<Plan> load_plan(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return file_error("read", path);
  std::string text(kMaxFileBytes + 1, '\0');
  if (file.read(text.data(), std::ssize(text)).bad()) return file_error("read", path);
  text.resize(static_cast<std::size_t>(file.gcount()));
  if (text.size() > kMaxFileBytes) {
    return fail(ErrorCode::too_large,
                fmt::format("{}: a plan has at most {} bytes", path, kMaxFileBytes));
  }
  return parse_plan(text).map_error(
      [&](const Error& error) { return Error{error.code, path + ": " + error.message}; });
}

}  // namespace weir::sim
