#pragma once

// Who tried what in a cluster with users, and whether the cluster let them.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "weir/types.h"

namespace weir::sim {

/// The user whose rights change, and the one stream of its namespace with its binding.
inline constexpr const char* kGuest = "guest";
inline constexpr const char* kGuardedStream = "guarded";
inline constexpr const char* kGuardedBinding = "a/#";

/// The guest's rights from one change to the next. The editions are numbered from 1.
struct Edition {
  /// When the administrator first asked for it.
  Duration asked;
  /// Filters, in which a level "{user}" stands for the guest's name.
  std::vector<std::string> publish{};
  std::vector<std::string> consume{};
};

struct AccessAttempt {
  enum class Kind : std::uint8_t {
    // The guest's. `subject` is a topic, nothing, or a filter.
    publish,
    read,
    subscribe,
    /// A user sends an effect for the first time. It is served if it is stored as new.
    send_effect,
    /// A user proves the right password.
    log_in,
    /// What no rights allow. `subject` says who did what.
    trespass,
  };
  enum class Answer : std::uint8_t { none, served, refused };

  Kind kind = Kind::trespass;
  std::string subject{};
  Duration began{};
  Duration ended{};
  Answer answer = Answer::none;
  /// A node judges by the catalog that it has. This is the oldest edition that a node which could
  /// be asked had meanwhile. Nothing if one may not have known of any user.
  std::optional<std::size_t> oldest_edition{};
};

struct AccessRecord {
  std::vector<Edition> editions;
  std::deque<AccessAttempt> attempts;
};

}  // namespace weir::sim
