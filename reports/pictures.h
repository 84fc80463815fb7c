#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "reports/recording.h"

namespace weir::reports {

enum class Kind : std::uint8_t { flow, sequence, handoff, topology };
inline constexpr std::array<std::string_view, 4> kKindNames{"flow", "sequence", "handoff",
                                                            "topology"};

/// Gives Graphviz DOT. With no `subject` it picks one, or says in the picture that there is none.
/// Fails if the recording does not have the subject, and then names some that it has.
Result<std::string> draw(const Recording& recording, Kind kind, const std::string& subject = {});

Result<std::string> draw_flow(const Recording& recording, const std::string& consumer);
Result<std::string> draw_sequence(const Recording& recording, const std::string& message);
Result<std::string> draw_handoff(const Recording& recording, const std::string& partition);
Result<std::string> draw_topology(const Recording& recording, const std::string& namespace_name);

/// The error of those four. `known` may have repeats.
tl::unexpected<Error> no_such_subject(std::string_view what, const std::string& subject,
                                      std::vector<std::string> known);

}  // namespace weir::reports
