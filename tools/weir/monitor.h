#pragma once

#include <string_view>

#include "core/broker/node.h"
#include "tools/weir/http_server.h"
#include "tools/weir/metered_disk.h"

namespace weir::cli {

/// The pages at `--metrics`, which docs/monitoring.md describes.
HttpServer::Page monitor(std::string_view path, const broker::Node& node,
                         const broker::NodeConfig& config, const DiskReadings& disk);

}  // namespace weir::cli
