#include "sim/workloads/destinations.h"

#include <algorithm>
#include <utility>

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// One job's turn at changing what a name stands for.
class Editor {
 public:
  Editor(Stage& stage, Session& session, const std::string& name)
      : stage_(stage),
        session_(session),
        name_{session.namespace_name(), name},
        eras_(stage.journal.evidence.destinations.at(name_).eras),
        line_(stage.editors[name_]) {
    line_.push_back(&session);
  }
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() { std::erase(line_, &session_); }

  void create(const DestinationPlan& plan, Duration delay) {
    session_.sleep(delay);
    DestinationPlan wanted = plan;
    const Life life = eras_.back().life + 1;
    // There may be fewer nodes by now.
    if (life > Life(1) && stage_.plan.has(FaultKind::membership)) wanted.options.replicas = 0;
    eras_.push_back({wanted, life, stage_.journal.now()});
    std::vector<PartitionInfo> partitions = *insist([&] { return session_.create(wanted); });
    stage_.created[name_] = {&plan, life, std::move(partitions)};
    confirm(std::nullopt);
  }

  bool edit(const FaultPlan& fault) {
    while (line_.front() != &session_) session_.sleep(20ms);
    if (fault.edit == Edit::recreate) {
      recreate(fault.lasts);
      return true;
    }
    DestinationPlan wanted = *eras_.back().settings;
    if (!apply(fault, wanted)) return false;
    eras_.push_back({wanted, eras_.back().life, stage_.journal.now()});
    confirm(*insist([&]() -> Result<std::optional<Spread>> {
      if (fault.edit == Edit::unbind) return session_.unbind(name_.name, fault.filters.front());
      if (fault.edit == Edit::bind) return session_.bind(name_.name, fault.filters.front());
      if (fault.edit == Edit::set_receipts) return session_.set_receipts(wanted);
      return fault.edit == Edit::set_limits ? session_.set_limits(wanted)
                                            : session_.set_bindings(wanted);
    }));
    return true;
  }

 private:
  static bool apply(const FaultPlan& fault, DestinationPlan& settings) {
    std::vector<std::string>& bindings = settings.options.bindings;
    if (fault.edit == Edit::unbind) return std::erase(bindings, fault.filters.front()) > 0;
    if (fault.edit == Edit::bind) {
      if (std::ranges::count(bindings, fault.filters.front()) > 0) return false;
      bindings.push_back(fault.filters.front());
    } else if (fault.edit == Edit::set_bindings) {
      bindings = fault.filters;
    } else if (fault.edit == Edit::set_receipts) {
      settings.options.receipt_window = fault.receipt_window;
      settings.options.receipt_capacity = fault.receipt_capacity;
    } else if (settings.queue) {
      settings.queue = fault.rules;
    } else {
      settings.options.retention = fault.retention;
      settings.options.max_bytes = fault.max_bytes;
    }
    return true;
  }

  template <class Attempt>
  std::invoke_result_t<Attempt> insist(Attempt attempt) {
    return persist(session_, [&] {
      auto result = attempt();
      if (!result && result.error().code == ErrorCode::invalid_argument) {
        throw Failure{"plan", describe(name_) + " cannot be as planned: " + result.error().message};
      }
      return result;
    });
  }

  void recreate(Duration absence) {
    while (!stage_.damage.admits_any_group()) session_.sleep(100ms);
    const DestinationPlan& plan = *stage_.created.at(name_).plan;
    eras_.push_back({std::nullopt, eras_.back().life, stage_.journal.now()});
    insist([&] { return session_.erase(plan); });
    create(plan, absence);
  }

  [[nodiscard]] bool is_in_trouble() const {
    return stage_.failovers.hindrances > 0 ||
           std::ranges::any_of(stage_.cluster.servers(), [](const Server& server) {
             return server.in_service() && server.serving() == nullptr;
           });
  }

  /// Repeats a change that changes nothing until no node is behind. Gives up after the faults have
  /// ended, since a node may be down for good, and when another change is due, which will cover
  /// this one.
  void confirm(std::optional<Spread> spread) {
    eras_.back().made = stage_.journal.now();
    const DestinationPlan& settings = *eras_.back().settings;
    const std::vector<std::string>& bindings = settings.options.bindings;
    for (bool last_try = false; !spread || !spread->behind.empty();) {
      if (last_try || (spread && line_.size() > 1)) return;
      if (spread) session_.sleep(kRetryPause);
      // Each try is a write, and an operator does not keep that up through an outage of days.
      while (stage_.world.now() > eras_.back().made.time + 30s && !stage_.faults_over &&
             line_.size() == 1 && is_in_trouble()) {
        session_.sleep(kRetryPause);
      }
      last_try = stage_.faults_over;
      spread = *insist([&] {
        return bindings.empty() ? session_.set_limits(settings)
                                : session_.bind(name_.name, bindings.front());
      });
    }
    eras_.back().confirmed = stage_.journal.now();
  }

  Stage& stage_;
  Session& session_;
  StreamName name_;
  std::vector<Era>& eras_;
  std::deque<const Session*>& line_;
};

}  // namespace

void start_creation(Stage& stage, const DestinationPlan& destination) {
  const std::string& name = destination.options.name;
  stage.administrator(destination.namespace_name).start("create-" + name, [&](Session& session) {
    Editor(stage, session, name).create(destination, stage.until(destination.create_at));
  });
}

bool edit_destination(Stage& stage, Session& session, const FaultPlan& fault) {
  const StreamName name{fault.namespace_name, fault.stream};
  while (!stage.created.contains(name)) session.sleep(100ms);
  return Editor(stage, session, fault.stream).edit(fault);
}

}  // namespace weir::sim
