#include "tests/process/kafka/fixture.h"

#include <fmt/core.h>

#include <csignal>

namespace weir::test {

void KafkaClients::start(std::size_t nodes, const Words& flags, const Authority* authority) {
  cluster.emplace(nodes, flags, authority);
  for (std::size_t node = 1; node <= nodes; ++node) {
    cluster->stop({node}, SIGKILL);
    restart(node);
    brokers += (node > 1 ? "," : "") + ports.at(node - 1).address();
  }
  cluster->ok({"stream", "create", "log", "--bind", "log/#"});
  for (std::size_t node = 1; node <= nodes && authority == nullptr; ++node)
    await_brokers(node, nodes);
}

void KafkaClients::restart(std::size_t node) {
  const Words kafka{"--kafka", ports.at(node - 1).address()};
  cluster->start(node, node == 1 ? kafka + Words{"--mqtt", mqtt.address()} : kafka);
}

void KafkaClients::kill_first_node() {
  cluster->stop({1}, SIGKILL);
  await_brokers(2, 2);
  await_brokers(3, 2);
}

void KafkaClients::await_brokers(std::size_t node, std::size_t count) const {
  std::string listed;
  const auto settled = [&] {
    listed = outcome({"/usr/bin/kcat", "-b", ports.at(node - 1).address(), "-L"}).out;
    return listed.find(fmt::format(" {} brokers:", count)) != std::string::npos &&
           listed.find("topic \"log\"") != std::string::npos;
  };
  if (!eventually(settled)) throw std::runtime_error("the metadata stays as: " + listed);
}

std::unique_ptr<Child> KafkaClients::spawn(const Words& command) {
  const std::string modules =
      fmt::format("{0}/node_modules:{0}/platformatic/node_modules", source_file("build/deps"));
  return std::make_unique<Child>(command, Words{"NODE_PATH=" + modules});
}

Finished KafkaClients::outcome(const Words& command, std::string_view input) {
  const std::unique_ptr<Child> child = spawn(command);
  child->send(input);
  return finish(*child);
}

Words KafkaClients::printed(const Words& command, std::string_view input) {
  const Finished finished = outcome(command, input);
  EXPECT_EQ(finished.status, 0) << finished;
  return lines_of(finished.out);
}

Words KafkaClients::kcat(const Words& arguments) const {
  return Words{"/usr/bin/kcat", "-b", brokers} + arguments;
}

Words KafkaClients::script(const std::string& name, const std::string& environment) const {
  const std::string prefix =
      environment.empty() ? "/usr" : source_file("build/deps/" + environment);
  return {prefix + (name.ends_with(".js") ? "/bin/node" : "/bin/python3"),
          source_file("tests/process/kafka/" + name), brokers};
}

void KafkaClients::expect_tours(const Words& tour) {
  const auto sights = [](const std::string& names) {
    return Words{"topics log " + names, "partitions 2 replicas 3", "consumed 0 1 2 3",
                 "groups " + names,     "Stable members 1",        "lag 3"};
  };
  ASSERT_EQ(printed(tour + Words{"three"}), sights("three"));
  kill_first_node();
  EXPECT_EQ(printed(tour + Words{"two"}), sights("three two"));
}

void KafkaClients::expect_scram(const Words& login, std::string_view refusal) {
  cluster->ok({"user", "add", "app", "--admin"}, "secret\n");
  spawn(login + Words{"wrong"})->await(refusal);
  printed(login + Words{"secret"});
  const auto reader = cluster->spawn({"read", "log"}, {"WEIR_USER=app", "WEIR_PASSWORD=secret"});
  EXPECT_EQ(finish(*reader).out, "proved\n");
}

}  // namespace weir::test
