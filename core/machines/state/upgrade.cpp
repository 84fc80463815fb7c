// Which programs a partition runs, and how it passes from one version to the next.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/machines/state/guarded.h"
#include "core/machines/state/machine.h"

namespace weir::state {

Result<const Program*> Machine::find_program(const Fingerprint& wanted) const {
  std::string others;
  for (const std::shared_ptr<const Program>& program : programs_) {
    const Fingerprint own = program->fingerprint();
    if (own == wanted) return program.get();
    if (own.name == wanted.name) others += (others.empty() ? "" : " and ") + to_string(own);
  }
  return fail(ErrorCode::incompatible,
              fmt::format("the partition needs {}, but this server has {}", to_string(wanted),
                          others.empty() ? "no program of that name" : others));
}

Result<void> Machine::bind() {
  const wire::ProgramBinding& binding = header_.binding;
  const Result<const Program*> current = find_program(binding.current);
  if (!current) return fail(current.error());
  current_ = *current;
  current_hash_ = wire::hash_of(binding.current);
  header_hash_ = hash(encode_string(header_));
  previous_ = nullptr;
  if (!binding.previous) return {};

  previous_hash_ = wire::hash_of(*binding.previous);
  const auto stranded = [&](const Table::Row& row) {
    return row.version == binding.previous->version;
  };
  if (std::ranges::none_of(table_.rows(), stranded)) return {};
  const Result<const Program*> previous = find_program(*binding.previous);
  if (!previous) return fail(previous.error());
  previous_ = *previous;
  return {};
}

Result<void> Machine::apply_internal(const Bytes& command) {
  std::optional<wire::ProgramBinding> binding = decode<wire::ProgramBinding>(command);
  if (!binding) return fail(ErrorCode::corrupt, "a program's binding cannot be decoded");
  if (binding->revision <= revision()) return {};

  if (binding->current != header_.binding.current) {
    const Result<const Program*> next = find_program(binding->current);
    if (!next) return fail(next.error());
    // A partition that was out of reach may have missed the upgrade before this one.
    if (binding->previous && binding->previous->version > version()) {
      const Result<const Program*> missed = find_program(*binding->previous);
      if (!missed) return fail(missed.error());
      adopt(**missed);
    }
    adopt(**next);
    tracer_.probe(Probe::program_upgraded);
  }
  header_.binding = std::move(*binding);
  return bind();
}

void Machine::adopt(const Program& next) {
  const std::optional<Fingerprint> from =
      std::exchange(header_.binding.current, next.fingerprint());
  current_ = &next;
  for (const Table::Row& row : table_.rows()) migrate(row, from);
}

Result<std::string> Machine::migrated(const Table::Row& row,
                                      const std::optional<Fingerprint>& from) const {
  WEIR_ASSERT(current_ != nullptr);
  const auto conversion = [program = current_, from, version = row.version](std::string_view old) {
    const bool direct = from && from->version == version && program->succeeds(*from);
    return direct ? program->migrate(old) : program->rescue(version, old);
  };
  Result<std::string> state = convert(conversion, row.state);
  if (const Result<void> sound = check_memory(&row); !sound) return fail(sound.error());
  if (!state) return state;
  if (Result<void> room = check_room(row.key, &row, *state); !room) return fail(room.error());
  return state;
}

void Machine::migrate(const Table::Row& row, const std::optional<Fingerprint>& from) {
  if (Result<std::string> state = migrated(row, from)) {
    table_.put({row.key, std::move(*state), version()});
  }
}

}  // namespace weir::state
