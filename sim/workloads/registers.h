#pragma once

// The programs that the simulator's states run. Each key is a register that remembers every token
// it has held. The requests are text:
//
//   write KEY TOKEN                      gives what it held, which is 0 at first
//   compare-and-set KEY TOKEN EXPECTED   the same, or is rejected with what it holds
//   raise KEY TOKEN                      writes and then throws
//   read KEY                             a query for what it holds
//   trail KEY                            a query for all it has held, each with a blank after it

#include <cstdint>
#include <string>

#include "weir/program.h"

namespace weir::scenarios {

/// One state for each key.
inline constexpr const char* kRegisters = "registers";
/// One state for all the keys of a partition.
inline constexpr const char* kRegisterFile = "register-file";

/// Versions 1 and 2 of both. Neither version can read the other's state, so a migration that is
/// skipped or repeated shows.
Programs register_programs();
Fingerprint register_fingerprint(const std::string& program, std::uint32_t version);

}  // namespace weir::scenarios
