// Usage: node mqtt_page_server.js BUNDLE
// Serves mqtt_page.html and MQTT.js on loopback. Prints its port, and then each page's report.
const fs = require('fs');
const http = require('http');

const server = http.createServer(async (request, response) => {
  if (request.url === '/report') {
    let body = '';
    for await (const part of request) body += part;
    console.log(`report ${body}`);
    return response.end();
  }
  const script = request.url === '/mqtt.min.js';
  response.setHeader('Content-Type', script ? 'text/javascript' : 'text/html');
  response.end(fs.readFileSync(script ? process.argv[2] : `${__dirname}/mqtt_page.html`));
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
