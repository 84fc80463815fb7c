#pragma once

// The application that the plan's consumers make up.

#include <string>
#include <string_view>
#include <vector>

#include "sim/run/stage.h"
#include "weir/application.h"

namespace weir::sim {

/// What tasks send to handlers.
template <Feed feed>
struct Note {
  static constexpr weir::Log kLog = feed == Feed::event     ? weir::Log::event
                                    : feed == Feed::command ? weir::Log::command
                                                            : weir::Log::query;
  static constexpr PayloadType<kLog, std::string> type{"sim.Note"};

  std::string token;
  std::string key;
  Mood mood = Mood::plain;
  void serialize(auto& archive) { archive(token, key, mood); }
};

/// The register that the handlers of messages with this key write. No other task of the plan uses
/// it.
RegisterName register_for(const Plan& plan, std::string_view key);

/// The handlings that these bytes name, in order.
std::vector<HandlingId> handlings_in(std::string_view bytes);

/// One instance, whose handlers and trackers write into the run's evidence.
ApplicationBuilder build_instance(Stage& stage, const std::string& instance);

}  // namespace weir::sim
