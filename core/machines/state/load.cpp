#include "core/machines/state/load.h"

#include <utility>

#include "core/machines/state/machine.h"

namespace weir::state {

Bytes first_state(const wire::ProgramBinding& binding, std::uint32_t index,
                  std::uint32_t partitions, const Limits& limits) {
  return encode(Header{binding, index, partitions, limits});
}

Result<std::unique_ptr<partition::Machine>> load(const Bytes& saved, table::Table& table,
                                                 const Programs& programs, trace::Tracer tracer,
                                                 Alarm alarm) {
  Decoder decoder(saved);
  Header header;
  decoder(header);
  // In a snapshot of version 1 the states follow.
  while (!decoder.at_end() && !table.started()) {
    std::string_view key;
    std::string state;
    std::uint32_t version = 0;
    decoder(key, state, version);
    header.stranded =
        header.stranded || (header.binding.previous && version == header.binding.previous->version);
    put_row(table, key, std::move(state), version);
  }
  if (saved.empty() || decoder.failed() || header.index >= header.partitions ||
      (table.has_files() && header.limits.partition_bytes != 0)) {
    return fail(ErrorCode::corrupt, "the saved state cannot be decoded");
  }
  auto machine =
      std::make_unique<Machine>(std::move(header), table, programs, tracer, std::move(alarm));
  if (Result<void> bound = machine->bind(); !bound) return fail(bound.error());
  return machine;
}

}  // namespace weir::state
