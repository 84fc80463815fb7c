// A scenario for the store without a bug, and one for each bug.

#include <weir/simulation.h>

#include <map>

#include "examples/replicated-kv/lines.h"
#include "tests/search/raft.h"

namespace {

using namespace std::chrono_literals;
using raft::Bug;
using weir::ErrorCode;
using weir::sim::Caller;
using History = weir::sim::CallHistory<weir::sim::Register>;
using Value = std::optional<std::string>;

const std::vector<std::string> kKeys{"apples", "pears"};

/// Tries each instance in turn, until one does not refuse.
weir::Result<std::string> request(Caller& caller, const std::string& line) {
  const std::vector<std::string>& instances = caller.addresses("raft");
  const std::uint64_t first = caller.random(instances.size());
  for (std::size_t tried = 0; tried < instances.size(); ++tried) {
    const std::string& address = instances[(first + tried) % instances.size()];
    const weir::Environment environment = caller.environment();
    const std::string reply = weir::await<std::string>(environment, [=](const kv::Reply& done) {
                                kv::call(environment, address, line, 1s, done);
                              }).value_or("unknown");
    if (reply.starts_with('=')) return reply.substr(1);
    if (reply != "refused") return weir::fail(ErrorCode::unknown_outcome, "no answer");
  }
  return weir::fail(ErrorCode::unavailable, "no leader");
}

bool use(Caller& caller, History& history, const std::string& key, const Value& value) {
  const std::string line = value ? "put " + key + ' ' + *value : "get " + key;
  return history.record(key, value, [&] { return request(caller, line); }).has_value();
}

void deploy(weir::sim::Deployment& deployment, Bug bug) {
  const auto history = std::make_shared<History>();
  const auto seen = std::make_shared<std::map<std::string, std::string>>();
  const auto witness = [seen](const std::string& subject, const std::string& value) {
    const std::string& first = seen->try_emplace(subject, value).first->second;
    weir::sim::expect(first == value, subject + "is both " + first + "and " + value);
  };
  deployment.process("raft", raft::replica(bug, witness), 3);
  deployment.client("user", [history](Caller& caller, std::uint64_t round) {
    const Value value = caller.random(3) > 0 ? Value(std::to_string(round)) : std::nullopt;
    use(caller, *history, kKeys[caller.random(kKeys.size())], value);
  });
  deployment.check("linearizable", [history](Caller& caller) {
    for (const std::string& key : kKeys) {
      while (!use(caller, *history, key, std::nullopt)) caller.sleep(200ms);
    }
    history->expect_linearizable();
  });
}

weir::sim::Scenario scenario(std::string name, Bug bug) {
  return {std::move(name), [bug](weir::sim::Deployment& all) { deploy(all, bug); }};
}

}  // namespace

int main(int argc, char** argv) {
  return weir::sim::main(
      argc, argv,
      {scenario("raft", Bug::none), scenario("late-append", Bug::late_append),
       scenario("old-term-commit", Bug::old_term_commit),
       scenario("cleared-vote", Bug::cleared_vote), scenario("late-snapshot", Bug::late_snapshot),
       scenario("returned-leader-reads", Bug::returned_leader_reads),
       scenario("installed-leader-reads", Bug::installed_leader_reads),
       scenario("installed-replaced-entry", Bug::installed_replaced_entry),
       scenario("former-leader-late-vote", Bug::former_leader_late_vote),
       scenario("replaced-log-votes", Bug::replaced_log_votes),
       scenario("former-leader-votes", Bug::former_leader_votes),
       scenario("installed-log-votes", Bug::installed_log_votes),
       scenario("installed-eager-commit", Bug::installed_eager_commit),
       scenario("unsynced-replacement", Bug::unsynced_replacement),
       scenario("compacted-vote", Bug::compacted_vote)});
}
