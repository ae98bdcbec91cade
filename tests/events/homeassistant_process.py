"""A real Home Assistant. Its own Python runs this, in a network namespace that has only loopback.

It answers each line of standard input with a line of JSON.
"""

import asyncio
import json
import logging
import sys
from contextlib import closing, suppress
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components.image import async_get_image
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import load_yaml

PORT = 1883


async def relay(reader, writer):
    """The broker is outside the namespace, behind a Unix socket."""

    async def copy(source, target):
        with closing(target), suppress(OSError):
            while data := await source.read(1 << 16):
                target.write(data)

    with closing(writer), suppress(OSError):
        from_broker, to_broker = await asyncio.open_unix_connection("broker.sock")
        await asyncio.gather(copy(reader, to_broker), copy(from_broker, writer))


async def started(notify, phone):
    Path("configuration.yaml").write_text("{}")
    hass = core.HomeAssistant(str(Path.cwd()))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    hass.services.async_register("notify", "notify", notify)
    hass.services.async_register("notify", "mobile_app_my_phone", phone)
    config = {"automation": [load_yaml(name) for name in ("automation.yaml", "from_blueprint.yaml")]}
    for component in ("homeassistant", "http", "mqtt", "automation"):
        assert await async_setup_component(hass, component, config), component
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        version=2,
        minor_version=1,
        data={"broker": "127.0.0.1", "port": PORT, "protocol": "5"},
        options={},
        title="broker",
        source="user",
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    await hass.async_start()
    return hass


async def main():
    logging.basicConfig(level=logging.WARNING)
    await asyncio.start_server(relay, "127.0.0.1", PORT)
    notified, alerts = [], []

    async def notify(call):
        await asyncio.sleep(0.05)  # a real one waits for the network, and arrivals come meanwhile
        notified.append(call.data["message"])

    async def phone(call):
        entity = call.data["data"]["image"].removeprefix("/api/image_proxy/")
        alert = {"message": call.data["message"], "tag": call.data["data"]["tag"], "picture": None}
        with suppress(core.HomeAssistantError):
            alert["picture"] = (await async_get_image(hass, entity)).content.decode()
        alerts.append(alert)

    hass = await started(notify, phone)
    while line := await asyncio.to_thread(sys.stdin.readline):
        match line.split():
            case ["states"]:
                answer = {
                    each.entity_id: {"state": each.state, **each.attributes}
                    for each in hass.states.async_all()
                }
            case ["notified"]:
                answer = notified
            case ["alerts"]:
                answer = alerts
            case ["image", entity]:
                answer = None
                with suppress(core.HomeAssistantError):
                    answer = (await async_get_image(hass, entity)).content.decode()
        print(json.dumps(answer, default=str), flush=True)


asyncio.run(main())
