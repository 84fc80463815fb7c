#pragma once

#include <cstdint>
#include <memory>

#include "core/base/trace.h"
#include "core/partition/machine.h"
#include "core/wire/state.h"
#include "weir/program.h"

namespace weir::state {

/// Called when a state has changed in memory. Must stop the node, whose disk is still correct.
using Alarm = std::function<void(const Error&)>;

/// Saved with each partition, because every replica must reject the same commands.
struct Limits {
  /// The size limit of a command or a query.
  std::uint64_t command_bytes = wire::kMaxStateCommandBytes;
  std::uint64_t result_bytes = std::uint64_t{128} << 10U;
  /// The size limit of one state, and of a query's answer.
  std::uint64_t state_bytes = std::uint64_t{12} << 20U;
  std::uint64_t key_bytes = 1024;
  /// The limit of all states together, which only entries of version 1 meet. Zero for none.
  std::uint64_t partition_bytes = std::uint64_t{768} << 20U;
  void serialize(auto& archive) {
    archive(command_bytes, result_bytes, state_bytes, key_bytes, partition_bytes);
  }
};

/// The initial saved form of partition `index` of a new state.
Bytes first_state(const wire::ProgramBinding& binding, std::uint32_t index,
                  std::uint32_t partitions, const Limits& limits = {});

/// Fails, naming both fingerprints, if `programs` lacks the saved program. `programs` and `table`
/// must outlive the machine. The machine's commands and queries are `wire::StateCall`, and its
/// internal commands are `wire::ProgramBinding`.
Result<std::unique_ptr<partition::Machine>> load(const Bytes& saved, table::Table& table,
                                                 const Programs& programs, trace::Tracer tracer,
                                                 Alarm alarm = {});

}  // namespace weir::state
