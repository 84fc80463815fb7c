#include "core/node/disk/table_salvage.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/partition/sections.h"
#include "core/storage/table/mend.h"

namespace weir::node {
namespace {

/// More files than the entries after a checkpoint can have made. Backups and a handoff's target may
/// hold those files, so their numbers are not given to other bytes.
constexpr std::uint64_t kSkippedTableFiles = 1'000'000;

/// A key without its section, with nothing in it that could drive a terminal.
std::string quoted_key(std::string_view key) {
  std::string text = "'";
  for (const char each : key.substr(1)) {
    const bool plain = each >= ' ' && each <= '~' && each != '\\' && each != '\'';
    text +=
        plain ? std::string(1, each) : fmt::format("\\x{:02x}", static_cast<std::uint8_t>(each));
  }
  return text + "'";
}

/// What the range means to users: a phrase for each section that it touches.
std::vector<std::string> describe_loss(const table::LostRange& range, partition::MachineKind kind) {
  using partition::Section;
  const auto touches = [&range](Section section) {
    const std::string prefix = partition::key_in(section, "");
    return range.first.substr(0, 1) <= prefix && prefix <= range.last;
  };
  const auto ends_in = [&range](Section section) {
    const auto within = [section](std::string_view key) {
      return key.starts_with(static_cast<char>(section));
    };
    return fmt::format("from {} to {}", within(range.first) ? quoted_key(range.first) : "the first",
                       within(range.last) ? quoted_key(range.last) : "the last");
  };
  std::vector<std::string> phrases;
  if (touches(Section::ids)) {
    phrases.push_back(fmt::format("ids {} may be forgotten, so a repeat may take effect again",
                                  ends_in(Section::ids)));
  }
  if (kind == partition::MachineKind::state && touches(Section::machine)) {
    phrases.push_back(
        fmt::format("keys {} may be lost, have an older state, or be back after a delete",
                    ends_in(Section::machine)));
  }
  if (kind == partition::MachineKind::stream && touches(Section::machine)) {
    phrases.emplace_back("consumers that are not running may be forgotten, or go back");
  }
  if (kind == partition::MachineKind::session_store && touches(Section::machine)) {
    phrases.emplace_back("MQTT's sessions, their messages and retained messages may be lost");
  }
  if (kind == partition::MachineKind::queue && touches(Section::machine)) {
    phrases.emplace_back("delayed or parked messages may come out empty, under the topic '$lost'");
  }
  if (kind == partition::MachineKind::stream && touches(Section::outbox)) {
    phrases.emplace_back("Kafka batches that had yet to reach other destinations may never");
  }
  if (kind == partition::MachineKind::schedule &&
      (touches(Section::machine) || touches(Section::timers) || touches(Section::outbox))) {
    phrases.emplace_back("timers may be lost, or be back after they fired or were cancelled");
  }
  if (kind == partition::MachineKind::queue && touches(Section::keys)) {
    phrases.emplace_back("messages of one key may be delivered out of their order");
  }
  if (kind == partition::MachineKind::stream && touches(Section::results)) {
    phrases.emplace_back("a repeated request may get no result");
  }
  if (touches(Section::effects) || touches(Section::producers)) {
    phrases.emplace_back("some senders may be forgotten, so a retry may take effect again or fail");
  }
  if (phrases.empty()) phrases.emplace_back("some of the partition's own records may be lost");
  return phrases;
}

}  // namespace

TableSalvage::TableSalvage(Mending& mending, Callback done)
    : mending_(mending), replica_(mending.replica), done_(std::move(done)) {
  for (const auto& [file, whole] : std::views::reverse(replica_.snapshot.files)) {
    if (file.kind == storage::FileKind::table) unread_.push_back(file);
  }
  go_on();
}

void TableSalvage::go_on() {
  mending_.tasks.post(lifetime_.guard([this] { read_next(); }));
}

void TableSalvage::read_next() {
  if (unread_.empty()) {
    if (mending_.dropped_rows) {
      replica_.snapshot.state = encode(*saved_);
      // The entries after the snapshot no longer lead to the digest that they once did.
      replica_.agreed.reset();
    }
    return done_();
  }
  const storage::FileId file = unread_.back();
  unread_.pop_back();
  const auto found = mending_.sizes.find(storage::file_name(replica_.group, file));
  if (found == mending_.sizes.end()) return examine(file, {});
  mending_.volume.read_files(
      {{found->first, std::min(found->second, replica_.snapshot.files.at(file).size)}},
      [this, file](const std::vector<Bytes>& read) { examine(file, read.front()); });
}

void TableSalvage::examine(storage::FileId file, const Bytes& contents) {
  storage::Manifest& manifest = replica_.snapshot.files;
  const auto prefix_of = [](const Bytes& bytes) {
    return storage::FilePrefix().extended(bytes.view());
  };
  if (prefix_of(contents) == manifest.at(file)) return go_on();
  if (!saved_) saved_ = partition::decode_partition(replica_.snapshot.state);
  const auto use = saved_ ? table::use_of(saved_->table, file.number) : std::nullopt;
  if (!use) {
    return mending_.volume.fail(
        storage::damaged(storage::checkpoint_name(replica_.group), "its table cannot be decoded"));
  }
  const std::string file_name = storage::file_name(replica_.group, file);
  const auto note = [&](std::string_view what) { return mending_.note(file_name, what); };
  const table::Files files{.partition = saved_->ownership.route.partition};
  const table::Remnant remnant =
      table::read_remnant(use->layout, files.salt(file.number), contents);
  if (remnant.lost.empty()) {
    const auto same = table::rebuild(remnant, file.number, files.salt(file.number));
    if (same && prefix_of(same->contents) == manifest.at(file)) {
      note(fmt::format("it is made again, and {} has lost no row", mending_.name));
      return mending_.store(file_name, same->contents, lifetime_, [this] { go_on(); });
    }
  }
  if (!mending_.may_give_up) {
    mending_.leave(file_name);
    return go_on();
  }

  std::string losses;
  for (const table::LostRange& range : remnant.lost) {
    if (range.last < use->from) continue;
    for (const std::string& phrase :
         describe_loss({std::max(range.first, use->from), range.last}, saved_->kind)) {
      losses += note(fmt::format("in {}, {}", mending_.name, phrase));
    }
  }
  if (losses.empty()) losses = note(fmt::format("{} has lost no row that it needs", mending_.name));
  table::State& state = saved_->table;
  if (!std::exchange(mending_.dropped_rows, true)) state.next_file += kSkippedTableFiles;
  const std::uint64_t number = state.next_file++;
  const auto successor = table::rebuild(remnant, number, files.salt(number), use->from);
  table::replace_file(state, file.number,
                      successor ? std::optional(successor->layout) : std::nullopt);
  manifest.erase(file);
  if (successor) manifest[table::id_of(number)] = prefix_of(successor->contents);
  // The list is stored first, since a salvage that is interrupted prints nothing.
  mending_.store(file_name + ".lost", Bytes(std::move(losses)), lifetime_,
                 [this, number, successor] {
                   if (!successor) return go_on();
                   mending_.store(storage::file_name(replica_.group, table::id_of(number)),
                                  successor->contents, lifetime_, [this] { go_on(); });
                 });
}

}  // namespace weir::node
