#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "core/frontends/front_end.h"
#include "core/frontends/mqtt/packets.h"

namespace weir::mqtt {

/// Counts what the front end refuses, and logs it: a few lines a second for each reason.
class Refusals {
 public:
  Refusals(Clock& clock, trace::Tracer tracer) : clock_(clock), tracer_(tracer) {}

  /// `what` is refused, such as "a publish". The client's id is empty before its CONNECT.
  void note(std::string_view what, std::string_view client, const Refusal& refusal);
  void add_to(std::vector<frontends::Reading>& readings) const;

 private:
  struct Count {
    std::uint64_t all = 0;
    /// When the present second began, and the lines in it.
    MonotonicTime since{};
    int lines = 0;
    /// Since the last line.
    std::uint64_t unlogged = 0;
  };

  Clock& clock_;
  trace::Tracer tracer_;
  std::map<Reason, Count> counts_;
};

}  // namespace weir::mqtt
