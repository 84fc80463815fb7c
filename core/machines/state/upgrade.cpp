// Which programs a partition runs, and how it passes from one version to the next.

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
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

void Machine::hash_header() {
  // Without `stranded`, which a replica that comes from a snapshot of version 1 knows more exactly.
  header_hash_ = hash(encode_string(std::tie(header_.binding, header_.index, header_.partitions,
                                             header_.limits, header_.migration)));
}

Result<void> Machine::bind() {
  const wire::ProgramBinding& binding = header_.binding;
  const Result<const Program*> current = find_program(binding.current);
  if (!current) return fail(current.error());
  current_ = *current;
  current_hash_ = wire::hash_of(binding.current);
  hash_header();
  previous_ = nullptr;
  if (!binding.previous) return {};

  previous_hash_ = wire::hash_of(*binding.previous);
  if (!header_.stranded && !header_.migration) return {};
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
    // No state may fall two versions behind. The leader proposes the upgrade again.
    if (header_.migration) return {};
    const Result<const Program*> next = find_program(binding->current);
    if (!next) return fail(next.error());
    // A partition that was out of reach may have missed the upgrade before this one.
    if (binding->previous && binding->previous->version > version() && !table_.has_files()) {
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
  header_.stranded = false;
  if (table_.has_files()) {
    header_.migration = Migration{*from};
    return;
  }
  // The memtable is small enough for one turn.
  std::vector<std::string> keys;
  for (const table::Row& row : table_.rows_in_memory(table_key("")))
    keys.emplace_back(row.key.substr(1));
  for (const std::string& key : keys) migrate(find_row(table_.reader(), key).value(), from);
}

table::Range Machine::next_to_migrate() const {
  constexpr std::size_t kRowsInAChore = 2048;
  return {table_key(""), table_key(header_.migration->cursor), kRowsInAChore,
          table_.sizes().memtable_bytes / 2 + 1};
}

void Machine::fetch_chore() {
  if (header_.migration) table_.fetch_listing(next_to_migrate());
}

void Machine::do_chore() {
  if (!header_.migration) return;
  table::Listing page = table_.take_listing();
  for (auto& [key, value] : page.rows) {
    const Row row = row_of(key, std::move(value));
    if (row.version != version()) migrate(row, header_.migration->from);
  }
  if (page.next) {
    header_.migration->cursor = page.next->substr(1);
  } else {
    header_.migration.reset();
    if (!header_.stranded) previous_ = nullptr;
  }
  hash_header();
}

std::optional<Row> Machine::current_row(table::Reader& reader, std::string_view key) const {
  std::optional<Row> row = find_row(reader, key);
  const std::optional<Migration>& migration = header_.migration;
  if (!row || row->version == version() || !migration || key < migration->cursor) return row;
  Result<std::string> state = migrated(*row, migration->from);
  tracer_.probe(Probe::state_migrated_when_touched, state.has_value());
  return state ? Row{std::move(row->key), std::move(*state), version()} : std::move(row);
}

Result<std::string> Machine::migrated(const Row& row,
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

void Machine::migrate(const Row& row, const std::optional<Fingerprint>& from) {
  if (Result<std::string> state = migrated(row, from)) {
    store(row.key, &row, std::move(*state), version());
  } else {
    header_.stranded = true;
  }
}

}  // namespace weir::state
