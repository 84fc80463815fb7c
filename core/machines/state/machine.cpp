#include "core/machines/state/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/machines/state/guarded.h"

namespace weir::state {
namespace {

tl::unexpected<Error> over_limit(std::string_view what, std::uint64_t bytes, std::uint64_t limit) {
  return fail(ErrorCode::too_large,
              fmt::format("the {} has {} bytes, over the limit of {}", what, bytes, limit));
}

Result<Program::Transition> compute(const Program& program, Program::StateBytes state,
                                    const Bytes& command) {
  return guarded([&] { return program.apply(state, command.view()); });
}

std::uint64_t hash_of(const Result<Program::Transition>& outcome) {
  if (!outcome) return 0;
  return hash(outcome->result, outcome->state ? hash(*outcome->state) : 1);
}

}  // namespace

Machine::Machine(Header header, table::Table& table, const Programs& programs, trace::Tracer tracer,
                 Alarm alarm)
    : header_(std::move(header)),
      table_(table),
      programs_(programs),
      tracer_(tracer),
      alarm_(std::move(alarm)) {
  if (header_.limits.partition_bytes == 0) return;
  for (const table::Row& stored : table_.rows_in_memory(table_key(""))) {
    const Row row = row_of(stored.key, std::string(*stored.value));
    bytes_ += bytes_of(row.key, row.state);
  }
}

void Machine::on_current_version() {
  header_.limits.partition_bytes = 0;
  hash_header();
}

void Machine::store(std::string_view key, const Row* old, std::optional<std::string> state,
                    std::uint32_t at_version) {
  const std::uint64_t before = old != nullptr ? bytes_of(key, old->state) : 0;
  const std::uint64_t after = state ? bytes_of(key, *state) : 0;
  bytes_ += after - before;
  if (after < before / 2) table_.note_freed(before - after);
  if (state) {
    put_row(table_, key, std::move(*state), at_version);
  } else if (old != nullptr) {
    table_.erase(table_key(key));
  }
}

Result<void> Machine::check_memory(const Row* row) const {
  if (row == nullptr || row->intact()) return {};
  tracer_.probe(Probe::changed_memory_found);
  const std::string what = fmt::format("a state of {} has changed in memory", describe());
  if (alarm_) alarm_({ErrorCode::io, what + "; check the machine, and start the node again"});
  return fail(ErrorCode::unavailable, what);
}

partition::Computation Machine::computation_of(const Call& call, const Row* row,
                                               std::uint64_t outcome) const {
  auto repeat = [this, program = call.program, command = call.body, key = call.key, outcome,
                 before = row != nullptr ? std::optional(*row) : std::nullopt] {
    const auto state = before ? Program::StateBytes(before->state) : Program::StateBytes();
    const bool same = hash_of(compute(*program, state, command)) == outcome &&
                      key_of(Kind::command, *program, command.view()) == key;
    return check_memory(before ? &*before : nullptr) && same;
  };
  return {
      std::move(repeat),
      call.body.size() + bytes_of(call.key, row != nullptr ? std::string_view(row->state) : "")};
}

Result<std::string> Machine::convert(const Conversion& conversion, std::string_view input) const {
  const auto hash_of_output = [](const Result<std::string>& bytes) {
    return bytes ? hash(*bytes) : 0;
  };
  Result<std::string> output = guarded([&] { return conversion(input); });
  if (observer_) {
    observer_({[=, kept = std::string(input), was = hash_of_output(output)] {
                 return hash_of_output(guarded([&] { return conversion(kept); })) == was;
               },
               bytes_of({}, input)});
  }
  return output;
}

Result<void> Machine::admit(const Bytes& command, std::size_t /*max_message_bytes*/) const {
  table::Reader* in_memory = table_.has_files() ? nullptr : &table_.reader();
  return resolve(Kind::command, command, in_memory).map([](const Call&) {});
}

void Machine::fetch(const Bytes& command) {
  if (const Result<Call> call = resolve(Kind::command, command, &table_.reader())) {
    table_.reader().find(table_key(call->key));
  }
}

Result<std::string> Machine::apply(const Bytes& command, WallTime /*stamp*/) {
  // Nothing is kept from `admit`: only the leader ran it, and an upgrade may have come between.
  Result<Call> call = resolve(Kind::command, command, &table_.reader());
  if (!call) return fail(call.error());
  const std::optional<Row> found = current_row(table_.reader(), call->key);
  // The replicas will find that they differ.
  if (table_.waits()) return rejection("the program has given two keys for one command");
  const Row* row = found ? &*found : nullptr;
  const Result<Program::StateBytes> state = state_for(*call, row);
  if (!state) return fail(state.error());

  Result<Program::Transition> next = compute(*call->program, *state, call->body);
  if (const Result<void> sound = check_memory(row); !sound) return fail(sound.error());
  if (observer_) observer_(computation_of(*call, row, hash_of(next)));
  if (!next) return fail(next.error());
  Result<std::string> result = std::move(next->result);
  if (call->converted) {
    result = convert(std::bind_front(&Program::downgrade_result, current_), *result);
  }
  if (!result) return result;
  if (result->size() > header_.limits.result_bytes) {
    return over_limit("result", result->size(), header_.limits.result_bytes);
  }
  if (!next->state) {
    store(call->key, row, std::nullopt, 0);
    return result;
  }
  if (Result<void> room = check_room(call->key, row, *next->state); !room) {
    return fail(room.error());
  }
  const bool stranded = call->program != current_;
  // Only an existing row goes to the previous program.
  WEIR_ASSERT(!stranded || (row != nullptr && call->program == previous_));
  store(call->key, row, std::move(*next->state), stranded ? row->version : version());
  // The command may have repaired the state that the migration refused.
  if (stranded) migrate(find_row(table_.reader(), call->key).value(), header_.binding.previous);
  return result;
}

std::uint32_t Machine::result_version(const Bytes& command) const {
  const std::optional<wire::StateCall> call = decode<wire::StateCall>(command);
  if (!call) return 0;
  return is_for_previous(*call).value_or(true) ? call->version : version();
}

void Machine::convert_result(wire::Receipt& kept, const Bytes& command) const {
  auto* result = std::get_if<std::string>(&kept.result);
  const std::uint32_t wanted = result_version(command);
  if (result == nullptr || kept.version == 0 || kept.version == wanted) return;
  tracer_.probe(Probe::effect_replayed_for_another_version);
  // A later version converts on the handler's side, where it needs no agreement of the replicas and
  // works after a retirement too.
  const std::optional<Fingerprint>& previous = header_.binding.previous;
  if (kept.version != version() || !previous || wanted != previous->version) return;
  Result<std::string> converted = convert(
      [this, from = *previous](std::string_view own) -> Result<std::string> {
        if (current_->succeeds(from)) return current_->downgrade_result(own);
        return rejection("the program has another predecessor");
      },
      *result);
  if (!converted) return;
  *result = std::move(*converted);
  kept.version = wanted;
}

partition::Readiness Machine::readiness(const Bytes& /*query*/) const {
  return partition::Readiness::current;
}

void Machine::query(const Bytes& query, Completion<Bytes> done) {
  table_.read(
      [this, query, done](table::Reader& reader) {
        Result<std::string> body = answer(query, reader);
        if (!reader.waits()) body ? done(Bytes(std::move(*body))) : done(fail(body.error()));
      },
      [done](const Error& why) { done(fail(why)); });
}

void Machine::list_keys(const wire::ListKeys& request, const Completion<Bytes>& done) {
  if (header_.binding.current.scope != Scope::key) {
    return done(fail(
        ErrorCode::invalid_argument,
        fmt::format("{} keeps one state for each partition, and none for each key", describe())));
  }
  const table::Range range{table_key(request.prefix), table_key(request.from),
                           std::clamp(request.limit, 1U, wire::kMaxKeysInAPage),
                           table_.sizes().file_bytes, /*with_values=*/false};
  table_.list(range, [done](const Result<table::Listing>& page) {
    if (!page) return done(fail(page.error()));
    wire::ListedKeys listed;
    for (const auto& [key, value] : page->rows) listed.keys.push_back(key.substr(1));
    if (page->next) listed.next = page->next->substr(1);
    done(encode(listed));
  });
}

Result<std::string> Machine::answer(const Bytes& query, table::Reader& reader) const {
  const Result<Call> call = resolve(Kind::query, query, &reader);
  if (!call) return fail(call.error());
  const std::optional<Row> found = current_row(reader, call->key);
  if (reader.waits()) return {};
  const Row* row = found ? &*found : nullptr;
  const Result<Program::StateBytes> state = state_for(*call, row);
  if (!state) return fail(state.error());
  Result<std::string> body =
      guarded([&] { return call->program->query(*state, call->body.view()); });
  if (const Result<void> sound = check_memory(row); !sound) return fail(sound.error());
  if (body && call->converted) body = guarded([&] { return current_->downgrade_answer(*body); });
  if (body && body->size() > header_.limits.state_bytes) {
    return over_limit("answer", body->size(), header_.limits.state_bytes);
  }
  return body;
}

Result<Machine::Call> Machine::resolve(Kind kind, const Bytes& encoded,
                                       table::Reader* reader) const {
  WEIR_ASSERT(current_ != nullptr);
  std::optional<wire::StateCall> sent = decode<wire::StateCall>(encoded);
  if (!sent) return fail(ErrorCode::protocol, "the request cannot be decoded");
  if (sent->body.size() > header_.limits.command_bytes) {
    return over_limit(kind == Kind::command ? "command" : "query", sent->body.size(),
                      header_.limits.command_bytes);
  }
  const Result<bool> old_client = is_for_previous(*sent);
  if (!old_client) return fail(old_client.error());
  WEIR_ASSERT(!*old_client || header_.binding.previous.has_value());

  if (*old_client && previous_ != nullptr) {
    Result<std::string> key = key_of(kind, *previous_, sent->body.view());
    const std::optional<Row> row =
        key && reader != nullptr ? current_row(*reader, *key) : std::nullopt;
    if (row ? row->version == sent->version : key && reader == nullptr) {
      return Call{previous_, std::move(sent->body), std::move(*key), /*converted=*/false};
    }
  }
  if (*old_client) {
    Result<std::string> body = guarded([&]() -> Result<std::string> {
      // The program's conversions may be written for another predecessor, and misread this body.
      if (!current_->succeeds(*header_.binding.previous)) {
        return rejection(fmt::format("{} cannot serve clients of {}", describe(),
                                     to_string(*header_.binding.previous)));
      }
      return kind == Kind::command
                 ? convert(std::bind_front(&Program::upgrade_command, current_), sent->body.view())
                 : current_->upgrade_query(sent->body.view());
    });
    if (!body) return fail(body.error());
    sent->body = Bytes(std::move(*body));
  }
  Result<std::string> key = key_of(kind, *current_, sent->body.view());
  if (!key) return fail(key.error());
  return Call{current_, std::move(sent->body), std::move(*key), *old_client};
}

Result<void> Machine::accepts(const Bytes& command) const {
  // The command's version may have been retired since the leader admitted it.
  const std::optional<wire::StateCall> call = decode<wire::StateCall>(command);
  return call ? is_for_previous(*call).map([](bool) {}) : Result<void>();
}

Result<bool> Machine::is_for_previous(const wire::StateCall& call) const {
  const wire::ProgramBinding& binding = header_.binding;
  if (call.version == version() && call.fingerprint == current_hash_) return false;
  if (binding.previous && call.version == binding.previous->version &&
      call.fingerprint == previous_hash_) {
    return true;
  }
  if (call.or_later && call.version < version()) return false;
  if (call.version > version()) {
    return fail(ErrorCode::unavailable,
                fmt::format("the partition runs {}, and is not upgraded to version {} yet",
                            to_string(binding.current), call.version));
  }
  return fail(
      ErrorCode::incompatible,
      fmt::format("the request is for version {} with fingerprint {:08x}, but the "
                  "partition runs {} with fingerprint {:08x}",
                  call.version, call.fingerprint, to_string(binding.current), current_hash_));
}

Result<std::string> Machine::key_of(Kind kind, const Program& program,
                                    std::string_view body) const {
  WEIR_ASSERT(header_.index < header_.partitions);
  const bool one_state = header_.binding.current.scope == Scope::partition;
  Result<std::string> key = guarded(
      [&] { return kind == Kind::command ? program.command_key(body) : program.query_key(body); });
  // A query of a partition's one state need not name a key: the client has chosen the partition.
  if (!key) return kind == Kind::query && one_state ? std::string() : key;
  if (key->size() > header_.limits.key_bytes) {
    return over_limit("key", key->size(), header_.limits.key_bytes);
  }
  if (const std::uint64_t home = hash(*key) % header_.partitions; home != header_.index) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the key '{}' belongs to partition {}, not {}; give the key that the "
                            "program's key function gives",
                            *key, home, header_.index));
  }
  return one_state ? std::string() : key;
}

Result<Program::StateBytes> Machine::state_for(const Call& call, const Row* row) const {
  if (row == nullptr) return Program::StateBytes();
  if (row->version == version() || call.program != current_) return Program::StateBytes(row->state);
  // Running the migration again yields the reason for its failure, so no row has to store that.
  const Result<std::string> again = migrated(*row, header_.binding.previous);
  return fail(
      ErrorCode::incompatible,
      fmt::format("the state is kept at version {}, as its migration to version {} failed{}",
                  row->version, version(), again ? "" : ": " + again.error().message));
}

Result<void> Machine::check_room(std::string_view key, const Row* old,
                                 std::string_view state) const {
  const Limits& limits = header_.limits;
  if (state.size() > limits.state_bytes) {
    return over_limit("state", state.size(), limits.state_bytes);
  }
  if (limits.partition_bytes == 0) return {};
  const std::uint64_t total =
      bytes_ + bytes_of(key, state) - (old != nullptr ? bytes_of(key, old->state) : 0);
  if (total > limits.partition_bytes) {
    return fail(ErrorCode::too_large,
                fmt::format("the partition's states would have {} bytes, over the limit of {}; "
                            "delete keys, or use a state with more partitions",
                            total, limits.partition_bytes));
  }
  return {};
}

std::string Machine::describe() const {
  return "the program " + to_string(header_.binding.current);
}

Bytes Machine::save() const { return encode(header_); }

Digest Machine::digest() const { return Digest(header_hash_); }

}  // namespace weir::state
