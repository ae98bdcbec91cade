blueprint:
  name: Pictured alert from visaged
  description: >-
    Tells a phone who is at a camera, with their face. A correction replaces the message.
    The MQTT sink needs `picture = true`.
  domain: automation
  input:
    visit:
      name: The camera's Visit entity
      selector:
        entity:
          filter: { integration: mqtt, domain: event }
    face:
      name: Its Last face entity
      selector:
        entity:
          filter: { integration: mqtt, domain: image }
    stranger_face:
      name: Its Last stranger entity
      selector:
        entity:
          filter: { integration: mqtt, domain: image }
    notifier:
      name: Notify action
      description: Such as notify.mobile_app_my_phone.
      default: notify.notify
      selector:
        text:
    verdicts:
      name: Tell of
      default: [identified, stranger, spoof]
      selector:
        select:
          multiple: true
          options:
            - { value: identified, label: Enrolled people }
            - { value: stranger, label: Strangers }
            - { value: spoof, label: Photos and screens }

# Otherwise an arrival is dropped while the one before is still being sent.
mode: queued
max: 100

triggers:
  - trigger: state
    entity_id: !input visit
    not_from: unavailable
    not_to: [unavailable, unknown]

variables:
  verdicts: !input verdicts
  face: !input face
  stranger_face: !input stranger_face
  is_correction: "{{ trigger.to_state.attributes.event_type == 'corrected' }}"
  verdict: >-
    {% set event = trigger.to_state.attributes %}
    {% if not is_correction %} {{ event.event_type }}
    {% elif event.person %} identified
    {% else %} {{ event.outcome }}
    {% endif %}
  overturned: >-
    {% if not is_correction %} nothing
    {% elif trigger.to_state.attributes.previous %} identified
    {% else %} stranger
    {% endif %}

conditions:
  - "{{ verdict in verdicts or overturned in verdicts }}"

actions:
  - action: !input notifier
    data:
      # Android's app reads HTML in a message, so a name may not open a tag.
      message: >-
        {% set event = trigger.to_state.attributes %}
        {% set nameless = {'stranger': 'A stranger', 'spoof': 'A photo or screen'}.get(verdict, 'Someone') %}
        {{ 'Correction: ' if is_correction }}{{ (event.name or nameless) | replace('<', '‹') }}
        is at {{ event.camera }}
      data:
        image: "/api/image_proxy/{{ stranger_face if verdict == 'stranger' else face }}"
        tag: "visaged-{{ trigger.to_state.attributes.visit }}"
