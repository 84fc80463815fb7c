#include "tests/process/cluster.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <exception>
#include <iostream>
#include <sstream>

namespace weir::test {

std::string built_program(const std::string& name) { return WEIR_PROGRAMS "/" + name; }

std::string source_file(const std::string& path) { return WEIR_SOURCES "/" + path; }

Words weir_command(const Words& arguments) { return Words{built_program("weir")} + arguments; }

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "status " << finished.status << "\nstdout: " << finished.out.substr(0, 2000)
                << "\nstderr: " << finished.err;
}

Finished finish(Child& child) {
  const int status = child.wait();
  return {status, child.out(), child.err()};
}

void expect_refusal(const Finished& finished, int status, const std::string& cause) {
  EXPECT_EQ(finished.status, status) << finished;
  EXPECT_THAT(finished.err, ::testing::HasSubstr(cause));
  EXPECT_EQ(finished.out, "");
}

Words lines_of(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Cluster::Cluster(std::size_t size, Words flags, const Authority* authority)
    : flags_(std::move(flags)), authority_(authority), founders_(size), nodes_(size) {
  for (std::size_t node = 1; node <= size; ++node) start(node);
}

Cluster::~Cluster() {
  for (Node& node : nodes_) {
    EXPECT_TRUE(!node.process || node.process->running())
        << "a node has ended by itself, with status " << node.process->wait();
  }
  if (!::testing::Test::HasFailure() && std::uncaught_exceptions() == 0) return;
  for (const Node& node : nodes_) {
    std::cerr << "The log of " << node.port.address() << ":\n"
              << node.earlier_logs << (node.process ? node.process->err() : "");
  }
}

Words Cluster::serve_arguments(std::size_t node, const std::string& directory) const {
  Words arguments{"serve", "--data", directory, "--listen", port(node).address()};
  if (node > founders_) {
    arguments = arguments + Words{"--node", std::to_string(node), "--join", port(1).address()};
  } else if (founders_ > 1) {
    std::string peers;
    for (std::size_t peer = 1; peer <= founders_; ++peer) {
      peers += fmt::format("{}{}={}", peer == 1 ? "" : ",", peer, port(peer).address());
    }
    arguments.insert(arguments.end(), {"--node", std::to_string(node), "--peers", peers});
  }
  if (authority_ == nullptr) return arguments + flags_;
  return arguments + flags_ + tls_flags(authority_->files(fmt::format("node-{}", node)));
}

std::string Cluster::data(std::size_t node) const { return scratch_ / std::to_string(node); }

void Cluster::start(std::size_t node, const Words& flags) {
  start_with(weir_command({}), node, flags);
}

void Cluster::start_with(const Words& command, std::size_t node, const Words& flags) {
  at(node).process = std::make_unique<Child>(command + serve_arguments(node, data(node)) + flags);
  at(node).process->await("is ready on " + port(node).address());
}

std::size_t Cluster::join() {
  nodes_.emplace_back();
  start(nodes_.size());
  return nodes_.size();
}

Finished Cluster::await_end(std::size_t node) {
  Finished finished = finish(*at(node).process);
  at(node).process.reset();
  at(node).earlier_logs += finished.err;
  return finished;
}

int Cluster::stop(const std::vector<std::size_t>& nodes, int signal) {
  for (const std::size_t node : nodes) {
    EXPECT_TRUE(at(node).process->running()) << "node " << node << " has ended by itself";
    at(node).process->signal(signal);
  }
  int status = 0;
  for (const std::size_t node : nodes) {
    const std::unique_ptr<Child> process = std::move(at(node).process);
    status = process->wait();
    at(node).earlier_logs += process->err();
  }
  return status;
}

std::unique_ptr<Child> Cluster::spawn(const Words& arguments, Words environment) const {
  std::string servers;
  for (const Node& node : nodes_) servers += (servers.empty() ? "" : ",") + node.port.address();
  environment.push_back("WEIR_SERVER=" + servers);
  if (authority_ != nullptr) {
    const TlsOptions root = authority_->files("root");
    environment = environment + Words{"WEIR_TLS_CA=" + root.ca, "WEIR_TLS_CERT=" + root.certificate,
                                      "WEIR_TLS_KEY=" + root.key};
  }
  return std::make_unique<Child>(weir_command(arguments), std::move(environment));
}

Finished Cluster::run(const Words& arguments, std::string_view input) const {
  const std::unique_ptr<Child> child = spawn(arguments);
  child->send(input);
  return finish(*child);
}

std::string Cluster::ok(const Words& arguments, std::string_view input) const {
  const Finished finished = run(arguments, input);
  if (finished.status == 0) return finished.out;
  throw std::runtime_error(::testing::PrintToString(arguments) + ": " +
                           ::testing::PrintToString(finished));
}

ClientOptions Cluster::client_options() const {
  ClientOptions options{.servers = {}, .timeout = std::chrono::seconds(90)};
  for (const Node& node : nodes_) options.servers.push_back(node.port.address());
  if (authority_ != nullptr) options.tls = authority_->files("root");
  return options;
}

Copy only_copy(Result<Acknowledgement> result, std::optional<std::string_view> destination) {
  Acknowledgement acknowledgement = must(std::move(result));
  std::erase_if(acknowledgement.copies,
                [&](const Copy& copy) { return destination && copy.destination != destination; });
  if (acknowledgement.copies.size() != 1) {
    throw std::runtime_error(fmt::format("{} copies, not one", acknowledgement.copies.size()));
  }
  const Copy& copy = acknowledgement.copies.front();
  if (const auto* refused = std::get_if<Refused>(&copy.outcome)) {
    throw std::runtime_error("refused: " + refused->error.message);
  }
  if (const auto* unknown = std::get_if<Unknown>(&copy.outcome)) {
    throw std::runtime_error("unknown outcome: " + unknown->cause.message);
  }
  return copy;
}

std::vector<StoredMessage> read_partition(Client& client, const std::string& stream,
                                          std::uint32_t partition) {
  const OffsetRange range = must(client.offsets(stream, partition));
  std::vector<StoredMessage> messages;
  for (Offset next = range.earliest; next < range.next;) {
    for (StoredMessage& message :
         must(client.fetch({.stream = stream, .partition = partition, .from = next}).get())) {
      next = message.offset + 1;
      messages.push_back(std::move(message));
    }
  }
  return messages;
}

}  // namespace weir::test
