#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/machines/state/load.h"
#include "core/machines/state/rows.h"

namespace weir::state {

/// The pass over a partition's states that follows an upgrade.
struct Migration {
  /// The program before the upgrade.
  Fingerprint from;
  /// The states with lower keys have been offered to the current program.
  std::string cursor{};
  void serialize(auto& archive) { archive(from, cursor); }
};

/// What a snapshot holds beside the table.
struct Header {
  wire::ProgramBinding binding;
  std::uint32_t index = 0;
  std::uint32_t partitions = 1;
  Limits limits;
  std::optional<Migration> migration{};
  /// The last upgrade has stranded a state, which may have been repaired or deleted since.
  bool stranded = false;
  void serialize(auto& archive) {
    archive(binding, index, partitions, limits, migration, stranded);
  }
};

/// A partition of a state: the states that a program keeps for the keys that hash to it. With
/// partition scope there is one, under the empty key.
///
/// After an upgrade each state is migrated when it is next touched, or when the chore reaches it.
/// A state whose migration failed is *stranded*: it keeps its bytes and its old version.
class Machine final : public partition::Machine {
 public:
  Machine(Header header, table::Table& table, const Programs& programs, trace::Tracer tracer,
          Alarm alarm);
  /// Finds the programs that the header and the table need. Call it before anything else.
  Result<void> bind();

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  void fetch(const Bytes& command) override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  [[nodiscard]] std::uint32_t result_version(const Bytes& command) const override;
  void convert_result(wire::Receipt& kept, const Bytes& command) const override;
  [[nodiscard]] bool runs_program() const override { return true; }
  void observe(const std::function<void(partition::Computation)>& observer) override {
    observer_ = observer;
  }
  Result<void> apply_internal(const Bytes& command) override;
  [[nodiscard]] std::uint64_t revision() const override { return header_.binding.revision; }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] partition::Readiness readiness(const Bytes& query) const override;
  void query(const Bytes& query, Completion<Bytes> done) override;
  void list_keys(const wire::ListKeys& request, const Completion<Bytes>& done) override;
  [[nodiscard]] bool has_chore() const override { return header_.migration.has_value(); }
  void fetch_chore() override;
  void do_chore() override;
  void on_current_version() override;
  [[nodiscard]] Result<void> accepts(const Bytes& command) const override;
  [[nodiscard]] Bytes save() const override;
  [[nodiscard]] Digest digest() const override;

 private:
  enum class Kind : std::uint8_t { command, query };

  /// A call, ready for the program that will run it.
  struct Call {
    const Program* program = nullptr;
    Bytes body;
    /// The row's key, which is empty with partition scope.
    std::string key;
    /// The client runs the previous version, and its request was converted for the current program.
    bool converted = false;
  };

  /// Without a reader, an old client's call counts as one for a stranded state, if there may be
  /// any.
  [[nodiscard]] Result<Call> resolve(Kind kind, const Bytes& encoded, table::Reader* reader) const;
  [[nodiscard]] Result<bool> is_for_previous(const wire::StateCall& call) const;
  [[nodiscard]] Result<std::string> key_of(Kind kind, const Program& program,
                                           std::string_view body) const;
  [[nodiscard]] Result<Program::StateBytes> state_for(const Call& call, const Row* row) const;
  [[nodiscard]] Result<std::string> answer(const Bytes& query, table::Reader& reader) const;
  /// Replaces or deletes a state. `old` is its row, if it has one.
  void store(std::string_view key, const Row* old, std::optional<std::string> state,
             std::uint32_t at_version);
  [[nodiscard]] Result<void> check_room(std::string_view key, const Row* old,
                                        std::string_view state) const;

  /// Checks the row's hash. Call it after a program has read the row, and before using the result.
  [[nodiscard]] Result<void> check_memory(const Row* row) const;

  /// `row` is as it was before the call, and `outcome` a hash of what the call gave.
  [[nodiscard]] partition::Computation computation_of(const Call& call, const Row* row,
                                                      std::uint64_t outcome) const;

  using Conversion = std::function<Result<std::string>(std::string_view)>;
  /// Runs one of the program's conversions between versions, and tells the observer.
  [[nodiscard]] Result<std::string> convert(const Conversion& conversion,
                                            std::string_view input) const;

  // In upgrade.cpp.
  [[nodiscard]] Result<const Program*> find_program(const Fingerprint& wanted) const;
  void adopt(const Program& next);
  [[nodiscard]] Result<std::string> migrated(const Row& row,
                                             const std::optional<Fingerprint>& from) const;
  void migrate(const Row& row, const std::optional<Fingerprint>& from);
  /// The key's row, migrated if the pass has yet to reach it. Nothing also while the reader waits.
  [[nodiscard]] std::optional<Row> current_row(table::Reader& reader, std::string_view key) const;
  [[nodiscard]] table::Range next_to_migrate() const;
  void hash_header();
  [[nodiscard]] std::uint32_t version() const { return header_.binding.current.version; }

  Header header_;
  table::Table& table_;
  /// The sum of `bytes_of` the rows, while `Limits::partition_bytes` holds.
  std::uint64_t bytes_ = 0;
  const Programs& programs_;
  trace::Tracer tracer_;
  Alarm alarm_;
  std::function<void(partition::Computation)> observer_;
  const Program* current_ = nullptr;
  /// Null unless the table may hold stranded states, which the previous program still serves.
  const Program* previous_ = nullptr;
  std::uint32_t current_hash_ = 0;
  std::uint32_t previous_hash_ = 0;
  std::uint64_t header_hash_ = 0;
};

}  // namespace weir::state
