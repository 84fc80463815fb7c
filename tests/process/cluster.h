#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "tests/process/authority.h"
#include "tests/process/child.h"
#include "weir/connect.h"

namespace weir::test {

std::string built_program(const std::string& name);
/// From the root of the repository.
std::string source_file(const std::string& path);
/// The `weir` program with these arguments.
Words weir_command(const Words& arguments);

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Finished& finished);

Finished finish(Child& child);
/// It failed with this status, named the cause, and printed no result.
void expect_refusal(const Finished& finished, int status, const std::string& cause);
Words lines_of(const std::string& text);

/// Nodes as real processes, numbered from 1. It shows their logs if the test has failed, and fails
/// the test if one has ended by itself.
class Cluster {
 public:
  /// Starts them all, each with `flags`. With an authority they use TLS, and clients are root.
  explicit Cluster(std::size_t size = 1, Words flags = {}, const Authority* authority = nullptr);
  ~Cluster();

  /// The arguments that start a node, if need be on a directory other than its own.
  [[nodiscard]] Words serve_arguments(std::size_t node, const std::string& directory) const;
  [[nodiscard]] std::string data(std::size_t node) const;
  [[nodiscard]] const ReservedPort& port(std::size_t node) const { return at(node).port; }

  /// Returns once it is ready. `flags` are for this run alone.
  void start(std::size_t node, const Words& flags = {});
  /// Likewise, with this command in place of `weir`.
  void start_with(const Words& command, std::size_t node, const Words& flags = {});
  /// Only while it is started.
  [[nodiscard]] Child& process(std::size_t node) { return *at(node).process; }
  /// Starts one more with --join, and gives its number.
  std::size_t join();
  /// Waits for a node that is to end by itself.
  Finished await_end(std::size_t node);
  /// What it has logged since its last start.
  [[nodiscard]] std::string log(std::size_t node) const { return at(node).process->err(); }
  /// Signals all of these, then waits for each. Gives the last one's exit status.
  int stop(const std::vector<std::size_t>& nodes, int signal);

  /// Starts `weir` with WEIR_SERVER naming every node.
  [[nodiscard]] std::unique_ptr<Child> spawn(const Words& arguments, Words environment = {}) const;
  Finished run(const Words& arguments, std::string_view input = "") const;
  /// The output of a command that must succeed. Throws if it does not.
  std::string ok(const Words& arguments, std::string_view input = "") const;

  [[nodiscard]] ClientOptions client_options() const;

 private:
  struct Node {
    ReservedPort port;
    std::unique_ptr<Child> process;
    std::string earlier_logs;
  };

  [[nodiscard]] const Node& at(std::size_t node) const { return nodes_.at(node - 1); }
  Node& at(std::size_t node) { return nodes_.at(node - 1); }

  Scratch scratch_;
  Words flags_;
  const Authority* authority_;
  std::size_t founders_;
  std::deque<Node> nodes_;
};

/// The value of a result that must be a success. Throws if it is not.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

/// Throws unless the message was stored in exactly one place, of `destination` if that is given.
Copy only_copy(Result<Acknowledgement> result,
               std::optional<std::string_view> destination = std::nullopt);
std::vector<StoredMessage> read_partition(Client& client, const std::string& stream,
                                          std::uint32_t partition);

}  // namespace weir::test
