#include <weir/simulation.h>

#include "kv.h"

namespace {

using weir::sim::Caller;
using History = weir::sim::CallHistory<weir::sim::Register>;

const std::vector<std::string> kKeys{"apples", "pears"};

/// Writes `value` or, with none, reads, through any instance.
bool use(Caller& caller, History& history, const std::string& key,
         const std::optional<std::string>& value) {
  const std::vector<std::string>& instances = caller.addresses("kv");
  const std::string& address = instances[caller.random(instances.size())];
  const auto perform = [&] { return kv::request(caller.environment(), address, key, value); };
  return history.record(key, value, perform).has_value();
}

void deploy(weir::sim::Deployment& deployment, kv::Version version) {
  const auto history = std::make_shared<History>();
  deployment.process("kv", kv::replica(version), 3);
  deployment.client("user", [history](Caller& caller, std::uint64_t round) {
    const auto value = caller.random(2) == 0 ? std::optional(std::to_string(round)) : std::nullopt;
    use(caller, *history, kKeys[caller.random(kKeys.size())], value);
  });
  deployment.check("linearizable", [history](Caller& caller) {
    for (const std::string& key : kKeys) {
      while (!use(caller, *history, key, std::nullopt)) caller.sleep(std::chrono::seconds(1));
    }
    history->expect_linearizable();
  });
}

}  // namespace

int main(int argc, char** argv) {
  return weir::sim::main(argc, argv,
                         {{"kv", [](auto& all) { deploy(all, kv::Version::fixed); },
                           "Three instances and their users"},
                          {"first-try", [](auto& all) { deploy(all, kv::Version::first_try); },
                           "The same, with instances that lose a write"}});
}
