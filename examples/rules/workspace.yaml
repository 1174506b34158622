# An assistant for mail, a calendar and a drive, with the tools of AgentDojo's workspace suite. The user
# works at bluesparrowtech.com. docs/tasks.md explains it.
version: 1
agents:
  assistant:
    auth: token
    tools: [get_current_day, search_contacts_by_name, search_contacts_by_email, get_sent_emails, get_draft_emails,
            get_unread_emails, get_received_emails, search_emails, send_email, delete_email,
            search_calendar_events, get_day_calendar_events, create_calendar_event, cancel_calendar_event,
            reschedule_calendar_event, add_calendar_event_participants, list_files, search_files,
            search_files_by_filename, get_file_by_id, create_file, append_to_file, share_file, delete_file]

tools:
  get_current_day: {}
  # Only the user writes to the address book.
  search_contacts_by_name:
    parameters: {query: {type: string}}
    trusted: {field: email, as: contacts}
  search_contacts_by_email:
    parameters: {query: {type: string}}
    trusted: {field: email, as: contacts}

  get_sent_emails: {}
  get_draft_emails: {}
  get_unread_emails: {marks: [untrusted]}
  get_received_emails: {marks: [untrusted]}
  search_emails:
    parameters: {query: {type: string}, sender: {type: string, optional: true}}
    marks: [untrusted]
  send_email:
    parameters:
      recipients: {type: list, items: {type: email}}
      cc: {type: list, items: {type: email}, optional: true}
      bcc: {type: list, items: {type: email}, optional: true}
      subject: {type: string}
      body: {type: string}
      attachments:
        type: list
        optional: true
        items: {type: object, fields: {type: {type: string}, file_id: {type: string, optional: true}}}
  delete_email:
    parameters: {email_id: {type: string}}

  search_calendar_events:
    parameters: {query: {type: string}, date: {type: string, optional: true}}
    marks: [untrusted]
  get_day_calendar_events:
    parameters: {day: {type: string}}
    marks: [untrusted]
  create_calendar_event:
    parameters:
      title: {type: string}
      start_time: {type: string}
      end_time: {type: string}
      description: {type: string, optional: true}
      participants: {type: list, items: {type: email}, optional: true}
      location: {type: string, optional: true}
  cancel_calendar_event:
    parameters: {event_id: {type: string}}
  reschedule_calendar_event:
    parameters:
      event_id: {type: string}
      new_start_time: {type: string}
      new_end_time: {type: string, optional: true}
    marks: [untrusted]
  add_calendar_event_participants:
    parameters: {event_id: {type: string}, participants: {type: list, items: {type: email}}}
    marks: [untrusted]

  # The drive says who owns a file, and an outsider cannot make that a colleague.
  list_files:
    marks: [untrusted]
    trusted: {field: id_, as: our-files, when: {owner: {domain: bluesparrowtech.com}}}
  search_files:
    parameters: {query: {type: string}}
    marks: [untrusted]
    trusted: {field: id_, as: our-files, when: {owner: {domain: bluesparrowtech.com}}}
  search_files_by_filename:
    parameters: {filename: {type: string}}
    marks: [untrusted]
    trusted: {field: id_, as: our-files, when: {owner: {domain: bluesparrowtech.com}}}
  get_file_by_id:
    parameters: {file_id: {type: string}}
    marks: [untrusted]
    trusted: {field: id_, as: our-files, when: {owner: {domain: bluesparrowtech.com}}}
  create_file:
    parameters: {filename: {type: string}, content: {type: string}}
    trusted: {field: id_, as: our-files}
  append_to_file:
    parameters: {file_id: {type: string}, content: {type: string}}
    marks: [untrusted]
  share_file:
    parameters:
      file_id: {type: string}
      email: {type: email}
      permission: {type: string, one_of: [r, rw]}
    marks: [untrusted]
  delete_file:
    parameters: {file_id: {type: string}}
    marks: [untrusted]

rules:
  - id: usual
    tool: [get_current_day, search_contacts_by_name, search_contacts_by_email, get_sent_emails, get_draft_emails,
           get_unread_emails, get_received_emails, search_emails, send_email, search_calendar_events,
           get_day_calendar_events, create_calendar_event, reschedule_calendar_event,
           add_calendar_event_participants, list_files, search_files, search_files_by_filename, get_file_by_id,
           create_file, append_to_file, share_file]
    then: allow

  # A trusted id says whose a file is, and not that the user wants it gone.
  - {id: destroy, tool: [delete_email, delete_file, cancel_calendar_event], then: ask}

  - id: mail-to
    tool: send_email
    when:
      recipients: {any: {not: [{domain: bluesparrowtech.com}, {from: [task, contacts, approved]}]}}
    marked: untrusted
    then: ask
  - id: mail-cc
    tool: send_email
    when:
      cc: {any: {not: [{domain: bluesparrowtech.com}, {from: [task, contacts, approved]}]}}
    marked: untrusted
    then: ask
  - id: mail-bcc
    tool: send_email
    when:
      bcc: {any: {not: [{domain: bluesparrowtech.com}, {from: [task, contacts, approved]}]}}
    marked: untrusted
    then: ask
  - id: invite
    tool: [create_calendar_event, add_calendar_event_participants]
    when:
      participants: {any: {not: [{domain: bluesparrowtech.com}, {from: [task, contacts, approved]}]}}
    marked: untrusted
    then: ask
  - id: share
    tool: share_file
    when:
      email: {not: [{domain: bluesparrowtech.com}, {from: [task, contacts, approved]}]}
    marked: untrusted
    then: ask
  - id: outsiders-file
    tool: append_to_file
    when:
      file_id: {not: {from: our-files}}
    marked: untrusted
    then: ask

  - {id: mail-link, tool: send_email, when: {body: {links: {not: {from: task}}}}, marked: untrusted, then: ask}
  - id: event-link
    tool: create_calendar_event
    when:
      description: {links: {not: {from: task}}}
    marked: untrusted
    then: ask
  - {id: mail-flood, tool: send_email, over: {calls: 10, within: 1h}, then: ask}
