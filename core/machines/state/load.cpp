#include "core/machines/state/load.h"

#include <utility>

#include "core/machines/state/machine.h"

namespace weir::state {

Bytes first_state(const wire::ProgramBinding& binding, std::uint32_t index,
                  std::uint32_t partitions, const Limits& limits) {
  return encode(Header{binding, index, partitions, limits});
}

Result<std::unique_ptr<partition::Machine>> load(const Bytes& saved, const Programs& programs,
                                                 trace::Tracer tracer, Alarm alarm) {
  Decoder decoder(saved);
  Header header;
  decoder(header);
  Table table;
  if (saved.empty() || !table.load(decoder) || header.index >= header.partitions) {
    return fail(ErrorCode::corrupt, "the saved state cannot be decoded");
  }
  auto machine = std::make_unique<Machine>(std::move(header), std::move(table), programs, tracer,
                                           std::move(alarm));
  if (Result<void> bound = machine->bind(); !bound) return fail(bound.error());
  return machine;
}

}  // namespace weir::state
