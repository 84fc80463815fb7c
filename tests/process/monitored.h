#pragma once

// What an operator sees of a node that was started with `kMonitored`.

#include <map>
#include <string>

#include "tests/process/cluster.h"

namespace weir::test {

inline const Words kMonitored{"--metrics", "127.0.0.1:0"};

/// Sends all that the other side takes. False if it has closed the connection.
bool send_all(const real::Descriptor& connection, std::string_view bytes);
/// All that comes before the other side closes the connection.
std::string receive_all(const real::Descriptor& connection);

struct HttpReply {
  int status = 0;
  std::string head;
  std::string body;
};

real::Descriptor dial_monitor(const Cluster& cluster, std::size_t node);
HttpReply http(const Cluster& cluster, std::size_t node, std::string_view request);
HttpReply get(const Cluster& cluster, std::size_t node, const std::string& path);

/// By name, with the labels as they are written.
std::map<std::string, double> metrics(const Cluster& cluster, std::size_t node);
double metric(const Cluster& cluster, std::size_t node, const std::string& name);
/// These two throw if it does not come to that.
void await_ready(const Cluster& cluster, const std::vector<std::size_t>& nodes);
void await_metric(const Cluster& cluster, std::size_t node, const std::string& name, double value);

}  // namespace weir::test
