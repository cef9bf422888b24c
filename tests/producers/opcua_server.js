// An OPC UA server that is not ours: node opcua_server.js PORT FOLDER
const ua = require("node-opcua");
const [port, folder] = process.argv.slice(2);

(async () => {
  const certificates = new ua.OPCUACertificateManager({
    rootFolder: folder,
    automaticallyAcceptUnknownCertificate: true,
  });
  const server = new ua.OPCUAServer({
    port: +port,
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    serverCertificateManager: certificates,
    securityModes: [ua.MessageSecurityMode.SignAndEncrypt],
    allowAnonymous: false,
    userManager: { isValidUser: (name, password) => `${name}:${password}` === "desk:not-a-secret" },
  });
  await server.initialize();
  const space = server.engine.addressSpace.getOwnNamespace();
  const plant = space.addObject({
    organizedBy: server.engine.addressSpace.rootFolder.objects,
    browseName: "Unit 1",
  });
  const variables = [
    ["P", ua.standardUnits.pascal, 15.5e6, ua.StatusCodes.Good],
    ["tavg", ua.standardUnits.degree_fahrenheit, 590, ua.StatusCodes.Good],
    ["LVPZ", ua.standardUnits.percent, 62, ua.StatusCodes.UncertainLastUsableValue],
    ["PWR", ua.standardUnits.percent, 100, ua.StatusCodes.BadSensorFailure],
    ["Wind", ua.standardUnits.metre, 3, ua.StatusCodes.Good],
  ];
  let now = Date.now();
  const writers = variables.map(([browseName, engineeringUnits, value, status]) => {
    const node = space.addAnalogDataItem({
      componentOf: plant,
      browseName,
      engineeringUnits,
      engineeringUnitsRange: { low: 0, high: 1e8 },
      dataType: "Double",
    });
    const reading = () => ({ dataType: "Double", value: value * (1 + Math.random() / 1e4) });
    return () => node.setValueFromSource(reading(), status, new Date(now));
  });
  setInterval(() => ((now += 5000), writers.forEach((write) => write())), 250);
  await server.start();
  console.log(`ready ${server.certificateFile}`);
})();
