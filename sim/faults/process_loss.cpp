// The faults that take synced data from a deployment's own process. Nothing is known of what it
// can survive, so none of them waits.

#include <fmt/core.h>

#include <map>

#include "sim/faults/faults.h"
#include "sim/faults/sectors.h"

namespace weir::sim::faults {
namespace {

void note_loss(ActiveFault& active, const ProgramHost& program, std::string_view what) {
  active.took_effect();
  active.stage.journal.note("fault", fmt::format("{} {}", program.host().name(), what));
}

void note_spoiled(ActiveFault& active, const ProgramHost& program, const Drive::Range& where) {
  note_loss(active, program, fmt::format("{} is damaged at byte {}", where.file, where.offset));
}

void damage_a_file(ActiveFault& active, ProgramHost& program) {
  Drive& drive = program.host().drive();
  const std::vector<FileInfo> files = synced_files(drive);
  if (files.empty()) return;
  const FileInfo& file = active.rng.pick(files);
  const Drive::Range sector = sector_at(drive, file, active.rng.below(file.size));
  if (!spoil(active, drive, sector, files)) return;
  note_spoiled(active, program, sector);
  // Many programs read their files only as they start.
  if (active.rng.percent(30)) return;
  program.crash();
  active.at_end([&program] { program.release(); });
}

void spoil_a_write(ActiveFault& active, ProgramHost& program) {
  Drive& drive = program.host().drive();
  std::vector<Drive::Range> writes = drive.unsynced();
  if (writes.empty()) return;
  program.cut_power(active.fault.keep_percent);
  active.at_end([&program] { program.release(); });
  Drive::Range& hit = active.rng.pick(writes);
  if (fill_with_noise(active.rng, drive, hit)) note_spoiled(active, program, hit);
}

void wipe_disk(ActiveFault& active, ProgramHost& program) {
  Drive& drive = program.host().drive();
  if (drive.list().empty()) return;
  program.cut_power(0);
  drive.wipe();
  note_loss(active, program, "is wiped");
  active.at_end([&program] { program.release(); });
}

void roll_back(ActiveFault& active, ProgramHost& program) {
  Drive& drive = program.host().drive();
  std::map<std::string, std::string> copy;
  for (const FileInfo& file : drive.list()) copy[file.name] = drive.cached(file.name);
  active.at_end([&active, &program, &drive, copy, before = drive.bytes_written] {
    if (drive.bytes_written == before) return;
    program.cut_power(0);
    drive.wipe();
    for (const auto& [file, bytes] : copy) drive.plant(file, bytes);
    note_loss(active, program, "is rolled back");
    program.release();
  });
}

}  // namespace

void lose_data(ActiveFault& active) {
  for (ProgramHost* program : active.programs) {
    if (active.fault.kind == FaultKind::wipe) {
      wipe_disk(active, *program);
    } else if (active.fault.kind == FaultKind::rollback) {
      roll_back(active, *program);
    } else if (active.fault.kind == FaultKind::spoiled_write) {
      spoil_a_write(active, *program);
    } else {
      damage_a_file(active, *program);
    }
  }
}

}  // namespace weir::sim::faults
