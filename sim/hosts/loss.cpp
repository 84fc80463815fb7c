// The faults that make a node lose what it had. Each waits until `Damage` admits it.

#include <algorithm>
#include <optional>
#include <ranges>

#include "core/node/cluster/key_store.h"
#include "core/node/disk/data_directory.h"
#include "sim/faults/faults.h"
#include "sim/faults/sectors.h"

namespace weir::sim::faults {
namespace {

using namespace std::chrono_literals;

constexpr int kTries = 6;

bool is_in(FileClass files, std::string_view file) {
  if (files == FileClass::key) return std::ranges::count(node::kKeyFiles, file) > 0;
  return files == FileClass::log ? file.starts_with("log-") : file.ends_with(name(files));
}

bool is_replaceable_file(std::string_view file) {
  return is_in(FileClass::segment, file) || is_in(FileClass::index, file);
}

/// The others always keep within the promise: a cluster that is all empty, or all older, is sound.
bool is_unbounded(const ActiveFault& active) {
  return active.stage.plan.safety_only && hits_files(active.fault.kind);
}

bool can_lose_memory(ActiveFault& active, const Server& server) {
  return active.stage.destinations_exist() && server.in_service() && server.knows_cluster() &&
         (is_unbounded(active) || active.stage.damage.admits_amnesia(server.id()));
}

std::vector<FileInfo> synced_files_of(const Drive& drive, FileClass files) {
  std::vector<FileInfo> found = synced_files(drive);
  std::erase_if(found, [files](const FileInfo& file) { return !is_in(files, file.name); });
  return found;
}

bool hits_sideloaded(const ActiveFault& active, const Server& server, const Drive::Range& sector) {
  const FaultKind kind = active.fault.kind;
  return kind == FaultKind::truncated_file || kind == FaultKind::deleted_file
             ? server.log_needs(sector.file)
             : server.log_needs(sector.file, sector.offset + sector.size);
}

/// The start of a segment's last sync, if the log needs that segment and the cluster does not.
std::optional<Drive::Range> sideloaded_sector(ActiveFault& active, const Server& server) {
  const Drive& drive = server.host().drive();
  for (const FileInfo& file : synced_files_of(drive, FileClass::segment) | std::views::reverse) {
    if (server.log_needs(file.name) && can_lose_memory(active, server) &&
        (is_unbounded(active) || active.stage.damage.admits_scar(server.id(), file.name))) {
      return sector_at(drive, file, std::min(drive.last_synced(file.name), file.size - 1));
    }
  }
  return std::nullopt;
}

/// The synced part of a sector that the cluster can afford to lose.
std::optional<Drive::Range> choose_sector(ActiveFault& active, const Server& server) {
  const FileClass files = active.fault.files;
  if (!server.in_service()) return std::nullopt;
  if ((files == FileClass::log || files == FileClass::segment) && active.rng.percent(75)) {
    if (auto sector = sideloaded_sector(active, server)) return sector;
  }
  const bool needs_a_copy = is_replaceable(files) || !can_lose_memory(active, server);
  if (needs_a_copy && !is_replaceable(files) && files != FileClass::table) return std::nullopt;
  Damage& damage = active.stage.damage;
  const Drive& drive = server.host().drive();
  const std::vector<FileInfo> all = synced_files_of(drive, files);
  for (int tries = 0; tries < kTries && !all.empty(); ++tries) {
    const FileInfo* file = &active.rng.pick(all);
    // Chance alone would seldom put it in a file that is damaged on another victim too,
    const bool on_all_replicas = is_replaceable(files) || files == FileClass::table;
    if (tries == 0 && on_all_replicas && active.servers.size() > 1) file = &all.front();
    // or in the log's last batch.
    const bool last_batch = files == FileClass::log && active.rng.percent(50);
    if (last_batch) file = &all.back();
    if (needs_a_copy && files == FileClass::table && !damage.of_a_pair(file->name)) continue;
    if (needs_a_copy && !is_unbounded(active) && !damage.admits_scar(server.id(), file->name)) {
      continue;
    }
    const std::uint64_t byte = last_batch ? std::min(drive.last_synced(file->name), file->size - 1)
                                          : active.rng.below(file->size);
    Drive::Range sector = sector_at(drive, *file, byte);
    if (!hits_sideloaded(active, server, sector) || can_lose_memory(active, server)) return sector;
  }
  return std::nullopt;
}

void note_damage(ActiveFault& active, const Server& server, const Drive::Range& where) {
  active.took_effect();
  active.stage.journal.note(
      "fault", fmt::format("n{} {} is damaged at byte {}", server.id(), where.file, where.offset));
}

void note_table_damage(ActiveFault& active, const Server& server, const std::string& file) {
  Stage& stage = active.stage;
  if (!is_unbounded(active) && stage.damage.of_a_pair(file)) return;
  // A replica that is stuck on the file gives up after a link timeout.
  const node::Tuning& tuning = stage.plan.tuning;
  stage.damage.add_table_damage(server.id(), file, tuning.link_timeout + 4 * tuning.tick,
                                stage.world);
}

void damage_sector(ActiveFault& active, Server& server) {
  const std::optional<Drive::Range> sector = choose_sector(active, server);
  if (!sector) return;
  const bool replaceable = is_replaceable_file(sector->file);
  const bool in_table = active.fault.files == FileClass::table;
  if (replaceable || in_table) active.stage.damage.add_scar(server.id(), sector->file);
  if (active.fault.kind == FaultKind::deleted_file) server.note_deletion();
  Drive& drive = server.host().drive();
  if (!spoil(active, drive, *sector, synced_files_of(drive, active.fault.files))) return;
  note_damage(active, server, *sector);
  if (replaceable && !hits_sideloaded(active, server, *sector)) return;
  if (in_table) {
    note_table_damage(active, server, sector->file);
    // While the node is down, its peers may merge the file away.
    if (active.rng.percent(50)) {
      server.crash();
      active.at_end([&server] { server.release(); });
    }
    return;
  }
  // Only a recovery reads the other files. If the node is killed at once, its last batch stays so.
  active.stage.damage.add_hidden_damage(server.id());
  const bool at_once = active.rng.percent(replaceable ? 80 : 50);
  if (at_once) server.crash();
  active.at_end([&server, at_once] {
    if (!at_once) server.crash();
    server.release();
  });
}

/// A salvage numbers dead letters and consumers' sends anew, so they may be repeated after one.
bool is_salvaged(const Plan& plan) {
  return plan.all_nodes() == 1 && plan.queues.empty() && !plan.has_logs() &&
         !plan.has(Workload::device) && !plan.has_kafka() && !plan.has(Workload::http);
}

/// Spoils the preamble of a segment and of a table file, and that file's filter. A salvage must
/// make them again from their batches and blocks.
void spoil_around_data(Server& server) {
  Drive& drive = server.host().drive();
  const auto flip = [&](const std::string& file, std::uint64_t at) {
    const std::string flipped(1, static_cast<char>(~drive.cached(file)[at]));
    if (drive.corrupt(file, at, flipped)) server.order_salvage();
  };
  const std::vector<FileInfo> all = drive.list();
  for (const FileClass files : {FileClass::segment, FileClass::table}) {
    const auto file = std::ranges::find_if(
        all, [files](const FileInfo& each) { return is_in(files, each.name) && each.size > 0; });
    if (file == all.end()) continue;
    flip(file->name, 0);
    if (files == FileClass::table) flip(file->name, file->size - 1);
  }
}

using Copy = std::map<std::string, std::string>;

LogMark end_of_log(const Copy& copy, storage::Salt salt) {
  LogMark end;
  for (const auto& [file, bytes] : copy)
    end.file = storage::parse_log_name(file).value_or(end.file);
  const Bytes newest = Bytes::copy_of(copy.at(storage::log_name(end.file)));
  end.offset = storage::scan_log_file(newest, salt, end.file).value().end;
  return end;
}

/// Whether whichever peer the node reaches first has seen its log further on than this.
bool seen_beyond(Cluster& cluster, const Server& server, Member member, const LogMark& end) {
  return std::ranges::all_of(cluster.servers(), [&](const Server& other) {
    if (&other == &server || !other.in_service()) return true;
    if (other.serving() == nullptr) return false;
    const std::map<Member, LogMark> seen = other.serving()->witnessed();
    return seen.contains(member) && end.before(seen.at(member));
  });
}

void restore_when_seen(ActiveFault& active, Server& server,
                       const std::shared_ptr<const Copy>& copy) {
  Stage& stage = active.stage;
  Drive& drive = server.host().drive();
  const auto identity = storage::unseal<node::Identity>({}, storage::kIdentityFormat,
                                                        Bytes::copy_of(copy->at("identity")));
  if (stage.faults_over || !identity || drive.cached("identity") != copy->at("identity")) return;
  if (!seen_beyond(stage.cluster, server, identity->member, end_of_log(*copy, identity->salt)) ||
      !can_lose_memory(active, server)) {
    return stage.world.poll_after(
        40ms, [&active, &server, copy] { restore_when_seen(active, server, copy); });
  }
  stage.journal.note("fault", fmt::format("n{} is rolled back", server.id()));
  server.cut_power(0);
  drive.wipe();
  for (const auto& [file, bytes] : *copy) drive.plant(file, bytes);
  server.note_rollback();
  stage.damage.add_amnesia(server.id(), [&server] { return !server.rolled_back(); });
  active.took_effect();
  stage.world.after(active.rng.between(1ms, 500ms), [&server] { server.release(); });
}

}  // namespace

bool must_wait(ActiveFault& active) {
  const FaultKind kind = active.fault.kind;
  const auto is_ready = [&](const Server* server) {
    return hits_files(kind) ? choose_sector(active, *server).has_value()
                            : can_lose_memory(active, *server);
  };
  const bool loses = hits_files(kind) || kind == FaultKind::wipe || kind == FaultKind::rollback;
  return loses && std::ranges::none_of(active.servers, is_ready);
}

void wipe(ActiveFault& active) {
  for (Server* server : active.servers) {
    if (!can_lose_memory(active, *server)) continue;
    active.stage.journal.note("fault", fmt::format("n{} is wiped", server->id()));
    active.stage.damage.add_amnesia(server->id());
    server->wipe();
    active.took_effect();
    active.at_end([server] { server->release(); });
  }
}

void damage_files(ActiveFault& active) {
  for (Server* server : active.servers) {
    damage_sector(active, *server);
    if (active.rng.percent(25)) damage_sector(active, *server);
  }
}

void spoiled_write(ActiveFault& active) {
  Damage& damage = active.stage.damage;
  const bool salvaged = is_salvaged(active.stage.plan) && active.stage.destinations_exist();
  for (Server* server : active.servers) {
    Drive& drive = server->host().drive();
    const std::vector<Drive::Range> writes = drive.unsynced();
    if (writes.empty() || (!salvaged && !can_lose_memory(active, *server))) continue;
    Drive::Range hit = active.rng.pick(writes);
    const bool replaceable = is_replaceable_file(hit.file);
    if (replaceable && !salvaged && !damage.admits_scar(server->id(), hit.file)) continue;
    // A sole node must get a segment's sector back by itself, so for it that is no known damage.
    const bool in_table = is_in(FileClass::table, hit.file);
    // A repair must write a damaged block, though bytes that the log needs may have joined it.
    const bool hits_log = damage.scarred(server->id(), hit.file) &&
                          server->log_needs(hit.file, hit.offset + hit.size);
    if (replaceable || in_table)
      damage.add_scar(server->id(), hit.file, /*may_be_reported=*/!salvaged);
    server->cut_power(active.fault.keep_percent);
    active.at_end([server] { server->release(); });
    if (!fill_with_noise(active.rng, drive, hit)) continue;
    note_damage(active, *server, hit);
    if (hits_log || (!replaceable && !in_table)) damage.add_hidden_damage(server->id());
    if (in_table && !salvaged) note_table_damage(active, *server, hit.file);
    if (salvaged) server->allow_salvage();
    if (salvaged) spoil_around_data(*server);
  }
}

void rollback(ActiveFault& active) {
  for (Server* server : active.servers) {
    const Drive& drive = server->host().drive();
    if (server->serving() == nullptr || !active.stage.damage.is_whole(server->id())) continue;
    Copy copy;
    for (const FileInfo& file : drive.list()) copy[file.name] = drive.cached(file.name);
    // Then the copy is from an earlier start too.
    if (active.rng.percent(40)) {
      server->crash();
      server->release();
    }
    restore_when_seen(active, *server, std::make_shared<const Copy>(std::move(copy)));
  }
}

void changed_memory(ActiveFault& active) {
  Stage& stage = active.stage;
  for (Server* server : active.servers) {
    const auto hit = [&active, server](std::string_view how) {
      active.took_effect();
      active.stage.journal.note("fault", fmt::format("n{} {}", server->id(), how));
      return true;
    };
    active.at_end([server] { server->tampering = {}; });
    if (active.rng.percent(30) || !can_lose_memory(active, *server)) {
      server->tampering.flips_state = [hit] { return hit("has a bit of a state flipped"); };
      continue;
    }
    const auto changed = std::make_shared<std::optional<Duration>>();
    server->tampering.miscomputes = [&stage, changed, hit] {
      *changed = stage.world.now();
      return hit("gets a command wrong");
    };
    // A node that has been ready for that long has compared all its states since.
    stage.damage.add_amnesia(server->id(), [&active, &stage, server, changed] {
      if (!*changed) return active.ended();
      return stage.world.now() - **changed > 3 * stage.plan.tuning.election_timeout &&
             server->serving()->readiness().has_value();
    });
  }
}

}  // namespace weir::sim::faults
