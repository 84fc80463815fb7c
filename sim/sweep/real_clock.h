#pragma once

namespace weir::sim {

/// While one exists, the real wall clock reads more than a year ahead, with every field of the date
/// changed. So code that depends on it does something else, however coarsely it reads it.
class ShiftedRealClock {
 public:
  ShiftedRealClock();
  ShiftedRealClock(const ShiftedRealClock&) = delete;
  ShiftedRealClock& operator=(const ShiftedRealClock&) = delete;
  ~ShiftedRealClock();
};

}  // namespace weir::sim
