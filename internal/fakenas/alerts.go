package fakenas

import (
	"fmt"
	"slices"
)

// Alert is an element of alert.list. Its args, key and mail contain "secret".
type Alert struct {
	ID, Class, Level, Formatted string
	Dismissed                   bool
}

// RaiseAlert adds an alert, and sends an added event.
func (n *NAS) RaiseAlert(a Alert) {
	n.mutateAndPublish(func(s *storage) []event {
		s.fixture.Alerts = append(s.fixture.Alerts, a)
		return []event{{"added", AlertList, a.ID, marshal(renderAlert(a))}}
	})
}

// DismissAlert sends a changed event. It panics if the alert does not exist.
func (n *NAS) DismissAlert(id string) {
	n.mutateAndPublish(func(s *storage) []event {
		a := &s.fixture.Alerts[s.mustFindAlert(id)]
		a.Dismissed = true
		return []event{{"changed", AlertList, id, marshal(renderAlert(*a))}}
	})
}

// ClearAlert removes an alert, and sends a removed event. It panics if the alert does not exist.
func (n *NAS) ClearAlert(id string) {
	n.mutateAndPublish(func(s *storage) []event {
		index := s.mustFindAlert(id)
		s.fixture.Alerts = slices.Delete(s.fixture.Alerts, index, index+1)
		return []event{{"removed", AlertList, id, nil}}
	})
}

func (s *storage) mustFindAlert(id string) (index int) {
	if index = slices.IndexFunc(s.fixture.Alerts, func(a Alert) bool { return a.ID == id }); index < 0 {
		panic(fmt.Sprintf("fakenas: alert %q does not exist", id))
	}
	return index
}

func renderAlerts(alerts []Alert) (list []object) {
	for _, a := range alerts {
		list = append(list, renderAlert(a))
	}
	return list
}

func renderAlert(a Alert) object {
	return object{
		"id": a.ID, "uuid": a.ID, "source": a.Class, "klass": a.Class, "level": a.Level, "node": "Controller A",
		"datetime": newDate(1797150000), "last_occurrence": newDate(1797200000), "dismissed": a.Dismissed, "one_shot": false,
		"formatted": a.Formatted, "text": "%(message)s",
		"args": object{"message": "secret argument"}, "key": `{"message": "secret argument"}`, "mail": object{"to": []string{"secret@example.com"}},
	}
}
