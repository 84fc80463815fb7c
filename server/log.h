#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/base/trace.h"

namespace weir::server {

enum class LogFormat : std::uint8_t { text, json };
enum class LogLevel : std::uint8_t { debug, info, warning, error };

struct LogOptions {
  LogFormat format = LogFormat::text;
  /// Entries below this level are not written.
  LogLevel level = LogLevel::info;
};

/// A server's log, on standard error. An entry is one line, whatever bytes its text has.
class Log final : public trace::Sink {
 public:
  Log(LogOptions options, NodeId node) : options_(options), node_(node) {}

  void write(LogLevel level, std::string_view text) const;

  void record(const trace::Event& event) override;
  [[nodiscard]] bool wants_detail() const override { return false; }

 private:
  LogOptions options_;
  NodeId node_;
};

inline constexpr std::array<std::string_view, 2> kLogFormatNames{"text", "json"};
inline constexpr std::array<std::string_view, 4> kLogLevelNames{"debug", "info", "warning",
                                                                "error"};

}  // namespace weir::server
