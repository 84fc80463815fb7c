#include "sim/workloads/backup.h"

#include <array>
#include <optional>

#include "core/node/backup/backup.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

BackupRecord::Directory copy_of(const Drive& drive,
                                std::string_view (Drive::*contents)(const std::string&) const) {
  BackupRecord::Directory files;
  for (const FileInfo& file : drive.list()) files[file.name] = (drive.*contents)(file.name);
  return files;
}

void note_beginning(Stage& stage) {
  Evidence& evidence = stage.journal.evidence;
  evidence.backup.began = stage.journal.now();
  for (const MqttPublish& publish : evidence.mqtt.publishes) {
    if (publish.for_storage && publish.sends > 0 && publish.qos > 0) {
      evidence.backup.mqtt_tokens.insert(publish.token);
    }
  }
}

/// Copies each node's directory as it would be if the node were killed now.
void copy_directories(Stage& stage) {
  note_beginning(stage);
  for (const NodeId node : stage.plan.backup_nodes) {
    const Server& server = stage.cluster.server(node);
    if (!server.knows_cluster()) continue;
    stage.journal.evidence.backup.sources.push_back(copy_of(server.host().drive(), &Drive::cached));
  }
}

/// Left alone, the steps of a cut reach all nodes too closely together for much to go wrong.
void stall_link_to_a_leader(Stage& stage, const Host& from, Rng& rng) {
  std::vector<NodeId> leaders;
  for (const PlacedReplica& replica : stage.cluster.replicas()) {
    if (replica.view.leader && replica.view.partition != kCatalogPartition) {
      leaders.push_back(replica.node);
    }
  }
  if (leaders.empty()) return;
  const Host& far = stage.cluster.server(rng.pick(leaders)).host();
  stage.journal.note("sim", "the backup's link to " + far.name() + " stalls");
  Fabric& fabric = stage.world.fabric();
  fabric.cut(from.id(), far.id());
  stage.world.after(rng.between(20ms, 900ms),
                    [&fabric, near = from.id(), end = far.id()] { fabric.heal(near, end); });
}

/// Waits a while for a dead letter to set out.
void await_dead_letter(const Stage& stage, Session& session) {
  const auto& parked = stage.journal.probes[static_cast<std::size_t>(Probe::message_parked)];
  const Duration limit = stage.world.now() + 2s;
  for (const auto before = parked; parked == before && stage.world.now() < limit;) {
    session.sleep(10ms);
  }
}

/// Another operator's backup, which is thrown away. It competes for the pauses and the pins.
std::shared_ptr<void> start_rival(Stage& stage) {
  Process& process = stage.world.add_host("rival").spawn();
  stage.journal.note("sim", "another operator begins a backup");
  return backup::take_backup(process.environment(), process.disk(),
                             {.servers = stage.cluster.addresses(), .timeout = 10s},
                             [](const Result<backup::Summary>&) {});
}

void back_up(Stage& stage, Session& session, const Application& administrator) {
  Rng rng = stage.world.rng("backup");
  Process& process = *administrator.process();
  constexpr std::array<Duration, 4> kPauses{10ms, 250ms, 1s, 1s};
  const Duration pause = rng.pick(kPauses);
  std::uint64_t stalls = rng.percent(85) ? 1 + rng.below(2) : 0;
  const auto stall = [&] {
    if (stalls == 0) return;
    --stalls;
    stall_link_to_a_leader(stage, administrator.host(), rng);
  };
  const backup::BackupOptions options{
      .servers = stage.cluster.addresses(), .timeout = 10s, .pause = pause, .at_cut = stall};
  if (!stage.plan.queues.empty() && rng.percent(60)) await_dead_letter(stage, session);
  const bool rivalled = stage.plan.tuning.caps.backups_at_once == 1 || rng.percent(10);
  const std::shared_ptr<void> rival = rivalled ? start_rival(stage) : nullptr;
  for (;;) {
    note_beginning(stage);
    std::optional<Result<backup::Summary>> outcome;
    const std::shared_ptr<void> job = backup::take_backup(
        process.environment(), process.disk(), options, [&](Result<backup::Summary> result) {
          // Keeps only what a power cut would leave, at the moment that the backup reports success.
          if (result) {
            stage.journal.evidence.backup.sources = {
                copy_of(administrator.host().drive(), &Drive::durable)};
          }
          outcome = std::move(result);
        });
    while (!outcome) session.sleep(20ms);
    if (*outcome) return;
    const Error& why = outcome->error();
    stage.journal.note(session.task(), "the backup has failed: " + why.message);
    // Such a plan may damage every copy of a file, and then no backup can have it.
    const bool no_good_copy = stage.plan.safety_only && stage.damage.names_a_lost_file(why.message);
    if (!why.message.starts_with("timed out") && !no_good_copy) {
      throw Failure{"backup", "A backup failed in a way that no fault explains.", {why.message}};
    }
  }
}

}  // namespace

void start_backup(Stage& stage) {
  if (stage.plan.backup_at == 0s) return;
  Application& administrator = stage.administrator(kStateNamespace);
  administrator.start("backup", [&stage, &administrator](Session& session) {
    session.sleep(stage.until(stage.plan.backup_at));
    stage.journal.note(session.task(), "a backup begins");
    stage.plan.backup_nodes.empty() ? back_up(stage, session, administrator)
                                    : copy_directories(stage);
    stage.journal.evidence.backup.ended = stage.journal.now();
    stage.journal.note(session.task(), "the backup has ended");
  });
}

}  // namespace weir::sim
