#include <fmt/core.h>

#include <memory>

#include "sim/faults/faults.h"

namespace weir::sim::faults {
namespace {

/// One node's way out. It is killed if it is still on it when the fault ends.
class Exit : public std::enable_shared_from_this<Exit> {
 public:
  Exit(ActiveFault& active, Server& server)
      : active_(active), stage_(active.stage), server_(server), process_(server.process()) {}

  void begin() {
    const std::shared_ptr<Exit> self = shared_from_this();
    if (!server_.stop([self] { self->on_stopped(); })) return;
    const node::Tuning& tuning = stage_.plan.tuning;
    // On the node's own clock, which a pause or a drift treats as it does the node's timers.
    process_->environment().clock.after(tuning.stop_timeout + tuning.tick, [self] {
      if (!self->stopped_ && self->server_.serving() != nullptr) {
        self->complain("was still running after its stop timeout");
      }
    });
    active_.at_end([self] {
      self->end_process();
      if (self->held_) self->server_.release();
    });
  }

 private:
  void on_stopped() {
    stopped_ = true;
    active_.took_effect();
    if (undisturbed()) expect_no_leadership();
    stage_.world.after({}, [self = shared_from_this()] { self->end_process(); });
  }

  /// Whether every other node is there to take over, and there was time for that.
  [[nodiscard]] bool undisturbed() const {
    return stage_.faults_fired == 1 && active_.servers.size() == 1 &&
           !stage_.plan.faults_from_boot &&
           stage_.plan.tuning.stop_timeout >= node::Tuning().stop_timeout;
  }

  void expect_no_leadership() const {
    for (const node::ReplicaView& view : server_.replicas()) {
      if (view.leader && view.members.size() > 1) {
        complain(fmt::format("stopped as the leader of partition={}, whose other members were well",
                             view.partition));
      }
    }
  }

  void end_process() {
    if (server_.process() != process_) return;
    held_ = true;
    server_.crash();
  }

  void complain(std::string_view what) const {
    stage_.world.after({}, [message = fmt::format("Node {} {}.", server_.id(), what)] {
      throw Failure{"clean-stop", message};
    });
  }

  ActiveFault& active_;
  Stage& stage_;
  Server& server_;
  Process* process_;
  bool stopped_ = false;
  bool held_ = false;
};

}  // namespace

void clean_stop(ActiveFault& active) {
  for (Server* server : active.servers) std::make_shared<Exit>(active, *server)->begin();
}

}  // namespace weir::sim::faults
