#include <algorithm>
#include <optional>

#include "core/storage/log_file.h"
#include "sim/run/faults.h"
#include "sim/run/places.h"

namespace weir::sim::faults {
namespace {

constexpr int kTries = 6;

/// A wipe always keeps within the promise, since a cluster that is all empty is a new one.
bool is_unbounded(const Strike& strike) {
  return strike.stage.plan.safety_only && strike.fault.kind != FaultKind::wipe;
}

bool can_lose_memory(Strike& strike, const Server& server) {
  return strike.stage.destinations_exist() && server.in_service() &&
         !server.host().drive().list().empty() &&
         (is_unbounded(strike) || strike.stage.damage.admits_amnesia(server.id()));
}

/// One sector's share of a place that the cluster can afford to lose, with the bytes it has now.
std::optional<Scar> choose_sector(Strike& strike, const Server& server) {
  const FileClass files = strike.fault.files;
  if (!server.in_service() || (!is_replaceable(files) && !can_lose_memory(strike, server))) {
    return std::nullopt;
  }
  const Drive& drive = server.host().drive();
  const std::vector<Place> places = places_in(drive, files);
  for (int tries = 0; tries < kTries && !places.empty(); ++tries) {
    const Place* place = &strike.rng.pick(places);
    // Chance alone would seldom put it in a file that is damaged on another victim too.
    if (tries == 0 && is_replaceable(files) && strike.servers.size() > 1) place = &places.front();
    if (is_replaceable(files) && !is_unbounded(strike) &&
        !strike.stage.damage.admits_scar(server.id(), place->file)) {
      continue;
    }
    const std::uint64_t byte = place->begin + strike.rng.below(place->end - place->begin);
    const std::uint64_t offset = byte / Drive::kSectorBytes * Drive::kSectorBytes;
    const std::uint64_t size = std::min(Drive::kSectorBytes, place->end - offset);
    const std::string_view now = drive.cached(place->file);
    if (now.size() < offset + size) continue;
    return Scar{server.id(), files, place->file, offset, std::string(now.substr(offset, size))};
  }
  return std::nullopt;
}

void engrave(Strike& strike, Server& server, Scar scar) {
  Drive& drive = server.host().drive();
  scar.replaced = drive.cached(scar.file).substr(scar.offset, scar.bytes.size());
  if (scar.replaced == scar.bytes) return;
  if (scar.files == FileClass::log && scar.offset >= storage::kBatchHeaderBytes) {
    scar.head = drive.cached(scar.file).substr(0, storage::kBatchHeaderBytes);
  }
  if (!drive.corrupt(scar.file, scar.offset, scar.bytes)) return;
  strike.took_effect();
  strike.stage.journal.note(
      "fault", fmt::format("n{} {} is damaged at byte {}", server.id(), scar.file, scar.offset));
  if (!is_replaceable(scar.files)) {
    // Only a recovery reads these files.
    strike.at_end([&server] {
      server.crash();
      server.release();
    });
  }
  strike.stage.damage.add(std::move(scar));
}

/// The contents of any sector of the directory, most often one that could pass for the right one.
std::string stray_sector(Strike& strike, const Drive& drive, const Scar& target) {
  const std::vector<FileInfo> all = drive.list();
  const std::vector<Place> alike = places_in(drive, target.files);
  const bool from_alike = alike.size() > 1 && strike.rng.percent(70);
  const std::string_view source =
      drive.cached(from_alike ? strike.rng.pick(alike).file : strike.rng.pick(all).name);
  const std::uint64_t sectors = source.size() / Drive::kSectorBytes + 1;
  std::string bytes(source.substr(strike.rng.below(sectors) * Drive::kSectorBytes));
  bytes.resize(target.bytes.size());
  return bytes;
}

}  // namespace

bool must_wait(Strike& strike) {
  const FaultKind kind = strike.fault.kind;
  if (kind == FaultKind::wipe) {
    return std::ranges::none_of(
        strike.servers, [&](const Server* server) { return can_lose_memory(strike, *server); });
  }
  if (kind != FaultKind::bit_rot && kind != FaultKind::misdirected_write) return false;
  return std::ranges::none_of(strike.servers, [&](const Server* server) {
    return choose_sector(strike, *server).has_value();
  });
}

void wipe(Strike& strike) {
  for (Server* server : strike.servers) {
    if (!can_lose_memory(strike, *server)) continue;
    strike.stage.journal.note("fault", fmt::format("n{} is wiped", server->id()));
    strike.stage.damage.add_wipe(server->id());
    server->wipe();
    strike.took_effect();
    strike.at_end([server] { server->release(); });
  }
}

void bit_rot(Strike& strike) {
  for (Server* server : strike.servers) {
    std::optional<Scar> scar = choose_sector(strike, *server);
    if (!scar) continue;
    char& byte = strike.rng.pick(scar->bytes);
    byte = static_cast<char>(byte ^ (1 << strike.rng.below(8)));
    engrave(strike, *server, std::move(*scar));
  }
}

void misdirected_write(Strike& strike) {
  for (Server* server : strike.servers) {
    std::optional<Scar> landed = choose_sector(strike, *server);
    if (!landed) continue;
    landed->bytes = stray_sector(strike, server->host().drive(), *landed);
    engrave(strike, *server, std::move(*landed));
    // The sector that a write was meant for stays blank.
    std::optional<Scar> missed =
        strike.rng.percent(40) ? choose_sector(strike, *server) : std::nullopt;
    if (!missed) continue;
    std::ranges::fill(missed->bytes, '\0');
    engrave(strike, *server, std::move(*missed));
  }
}

void disk_full(Strike& strike) {
  for (const Server* server : strike.servers) {
    Drive& drive = server->host().drive();
    const auto refusals = [server, &drive] {
      return drive.failed_writes() + server->writes_refused_for_space();
    };
    strike.at_end([&strike, &drive, refusals, before = refusals(),
                   ceiling = drive.fill(strike.fault.free_bytes)] {
      drive.unfill(ceiling);
      if (refusals() > before) strike.took_effect();
    });
  }
}

void slow_disk(Strike& strike) {
  for (const Server* server : strike.servers) {
    Drive& drive = server->host().drive();
    drive.slowdown += strike.fault.by;
    strike.at_end([&strike, &drive, before = drive.slowed_operations] {
      drive.slowdown -= strike.fault.by;
      if (drive.slowed_operations > before) strike.took_effect();
    });
  }
}

}  // namespace weir::sim::faults
