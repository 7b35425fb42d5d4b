// Refuses what `NODE_OPTIONS` and `TZ` would change in Node.

const { lack, refuse } = require("internal/errors");

const HARMLESS_OPTION = /^--(max[-_]|no-|trace-|disable-warning|enable-source-maps|use-openssl-ca|dns-result-order)/;
const { NODE_OPTIONS: options = "", TZ: zone } = host.env;

for (const option of options.match(/\S+/g) ?? []) if (!HARMLESS_OPTION.test(option)) refuse(`${option} in NODE_OPTIONS`);

if (zone && !/^(Etc\/)?(UTC|GMT)0?$/.test(zone)) {
  const fields = "Date FullYear Hours Minutes Month Year".replace(/\w+/g, "get$& set$&");
  const texts = "Date Locale LocaleDate LocaleTime Time".replace(/\w+/g, "to$&String");
  lack(Date.prototype, `the time zone ${zone} in Date`, `${fields} ${texts} getDay getTimezoneOffset toString`);
  // Text is local time unless it is a bare date or names its zone.
  const isLocal = ([first, ...rest]) =>
    rest.length > 0 || (typeof first === "string" && !/^\d{4}-\d\d-\d\d$|(Z|GMT|UTC|:\d\d[\d.]* ?[-+]\d\d:?\d\d)$/.test(first));
  const check = (args) => (isLocal(args) ? refuse(`the time zone ${zone} in Date`) : args);
  const { parse } = Date;
  Date.parse = (text) => parse(...check([String(text)]));
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    construct: (type, args, target) => Reflect.construct(type, check(args), target),
    apply: () => refuse(`the time zone ${zone} in Date`),
  });
}
