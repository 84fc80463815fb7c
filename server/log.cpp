#include "server/log.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cstdio>

#include "core/base/times.h"
#include "server/terminal/console.h"

namespace weir::server {
namespace {

LogLevel level_of(trace::Level level) {
  if (level == trace::Level::info) return LogLevel::info;
  return level == trace::Level::warning ? LogLevel::warning : LogLevel::error;
}

}  // namespace

void Log::write(LogLevel level, std::string_view text) const {
  if (level < options_.level) return;
  const std::string time =
      format_time(std::chrono::floor<Duration>(std::chrono::system_clock::now()));
  const std::string_view name = kLogLevelNames.at(static_cast<std::size_t>(level));
  const std::string line =
      options_.format == LogFormat::text
          ? fmt::format("{} {:<7} {}\n", time, name, without_controls(text))
          : fmt::format(
                R"({{"time":"{}","level":"{}","node":{},"message":{}}}{})", time, name, node_,
                nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
                '\n');
  // A lost line must not stop a server.
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void Log::record(const trace::Event& event) {
  if (const auto* notice = std::get_if<trace::Notice>(&event)) {
    write(level_of(notice->level), notice->text);
  } else if (options_.level == LogLevel::debug) {
    write(LogLevel::debug, trace::describe(event));
  }
}

}  // namespace weir::server
