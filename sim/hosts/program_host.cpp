#include "sim/hosts/program_host.h"

#include <memory>

namespace weir::sim {

using namespace std::chrono_literals;

ProgramHost::ProgramHost(World& world, Journal& journal, const Deployed::Process& part,
                         std::uint32_t index, const Addresses& addresses)
    : world_(world),
      journal_(journal),
      part_(&part),
      name_(part.name),
      index_(index),
      addresses_(addresses),
      host_(world.add_host(host_of(part.name, index))),
      rng_(world.rng("supervisor").stream(host_.name())) {}

void ProgramHost::hold() {
  if (holds_++ == 0) journal_.note_down(host_.name());
  process_ = nullptr;
}

void ProgramHost::crash() {
  hold();
  host_.crash();
}

PowerLoss ProgramHost::cut_power(std::uint32_t keep_percent) {
  hold();
  return host_.cut_power(keep_percent);
}

void ProgramHost::release() {
  if (--holds_ == 0) boot();
}

void ProgramHost::boot() {
  journal_.note_boot(host_.name(), "boot");
  Process& process = *(process_ = &host_.spawn());
  process.run_users_code();
  const auto step = [this](Aim aim) {
    return [this, aim] {
      if (journal_.on_step) journal_.on_step({.aim = aim, .program = this});
    };
  };
  process.disk().on_sync = step(Aim::sync);
  process.disk().on_rename = step(Aim::file_replace);
  const auto& context = process.make<ProcessContext>(
      ProcessContext{process.environment(), process.disk(), name_, index_, addresses_,
                     [this](const std::string& line) { journal_.note(host_.name(), line); },
                     [this, &process](const Error& why) { on_exit(process, why); }});
  process.environment().tasks.post([&process, &context, part = part_] {
    process.make<std::shared_ptr<void>>(part->factory(context));
  });
}

void ProgramHost::on_exit(Process& process, const Error& why) {
  if (process_ != &process) return;
  last_exit_ = world_.now();
  journal_.note(host_.name(), "exits: " + why.message);
  journal_.keep_complaint(host_.name(), "exits: " + why.message);
  world_.after({}, [this, &process] {
    if (process_ != &process) return;
    crash();
    world_.after(rng_.between(1ms, 300ms), [this] { release(); });
  });
}

}  // namespace weir::sim
