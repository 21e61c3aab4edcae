package ui

import (
	"slices"

	"gputop/ui/internal/canvas"
)

// gutter holds the cursor and a mark, left of the first column.
const gutter = 2

// column is one column of a table of R.
type column[R any] struct {
	title string
	// A column starts at width and grows up to most while there is room.
	width, most int
	// from is the table width that earns the column. Those with 0 are never dropped.
	from  int
	right bool
	chart bool
	// sorted is the arrow of the column that the rows are sorted by.
	sorted  string
	onClick func(*app)
	draw    func(cell canvas.Region, row R)

	x int
}

// words is a column of text.
func words[R any](title string, width, from int, value func(R) (string, canvas.Style)) column[R] {
	return column[R]{title: title, width: max(width, canvas.Width(title)), from: from, draw: func(cell canvas.Region, row R) {
		cell.Put(value(row))
	}}
}

// figures is a column of right-aligned text.
func figures[R any](title string, width, from int, value func(R) (string, canvas.Style)) column[R] {
	return column[R]{title: title, width: max(width, canvas.Width(title)), from: from, right: true, draw: func(cell canvas.Region, row R) {
		cell.PutRight(value(row))
	}}
}

func (c column[R]) growingTo(most int) column[R] {
	c.most = most
	return c
}

// arrange keeps the columns that fit, and gives each its place and width.
func arrange[R any](columns []column[R], width int) []column[R] {
	columns = slices.DeleteFunc(columns, func(c column[R]) bool { return c.from > width })
	gap := 1
	if width >= 130 {
		gap = 2
	}
	spare := width - gutter - 1 + gap
	for _, c := range columns {
		spare -= c.width + gap
	}
	for spare < 0 {
		worst := 0
		for i, c := range columns {
			if c.from > columns[worst].from {
				worst = i
			}
		}
		if columns[worst].from == 0 {
			break
		}
		spare += columns[worst].width + gap
		columns = slices.Delete(columns, worst, worst+1)
	}
	for before := 0; spare > 0 && spare != before; {
		before = spare
		for i := range columns {
			if c := &columns[i]; spare > 0 && c.width < c.most {
				c.width, spare = c.width+1, spare-1
			}
		}
	}
	x := gutter
	for i := range columns {
		columns[i].x, x = x, x+columns[i].width+gap
	}
	columns[len(columns)-1].width += max(spare, 0)
	return columns
}

// table draws a list in columns.
type table[R identified[R]] struct {
	*list[R]
	owner   pane
	columns []column[R]
	// banded sets the titles off when there is no frame above them.
	banded bool
	empty  string
	// decorate, if set, finishes a row.
	decorate func(line canvas.Region, row R)
	// focus, if set, gives the owner the keyboard when it is clicked.
	focus func(*app)
}

// draw returns the room that is left beside the last title.
func (t table[R]) draw(s *scene, r canvas.Region) (beside canvas.Region) {
	columns := arrange(t.columns, r.W)
	titles, body := r.SplitTop(min(r.H-1, 1))
	if t.banded {
		titles.Clear(canvas.Banded)
	}
	chartsFrom := r.W
	for _, c := range columns {
		beside = t.drawTitle(s, titles, c)
		if c.chart {
			chartsFrom = min(chartsFrom, c.x-1)
		}
	}
	if len(t.rows) == 0 {
		paragraph(body.From(gutter), t.empty, muted)
	}
	for y, row := range t.scroll(body.H) {
		line := body.Row(y)
		for i := range columns {
			columns[i].draw(line.Sub(columns[i].x, 0, columns[i].width, 1), row)
		}
		if t.decorate != nil {
			t.decorate(line, row)
		}
		if t.top+y == t.at && s.active == t.owner {
			line.Set(0, 0, '>', accent|bold)
			s.highlight(line, chartsFrom)
		}
	}
	drawScrollbar(body, t.top, len(t.rows))
	cursor, top, focus := t.list, t.top, t.focus
	s.spots.add(hotspot{area: body, pane: t.owner, focus: focus, click: func(_ *app, y int) { cursor.move(top + y - cursor.at) }})
	return beside
}

func (t table[R]) drawTitle(s *scene, titles canvas.Region, c column[R]) (beside canvas.Region) {
	cell, style := titles.Sub(c.x, 0, c.width, 1), muted|bold
	if c.sorted != "" {
		style = accent | bold
	}
	if c.onClick != nil {
		onClick := c.onClick
		s.spots.onClick(cell, func(a *app, _ int) { onClick(a) })
	}
	if c.right {
		cell.PutRight(c.title, style)
		titles.From(c.x+c.width).Put(c.sorted, style)
		return canvas.Region{}
	}
	beside = cell.Put(c.title, style)
	titles.From(c.x+canvas.Width(c.title)).Put(c.sorted, style)
	return beside.From(1)
}

// widest is the width of the longest value, but at most limit.
func widest[R any](rows []R, limit int, value func(R) string) (width int) {
	for _, row := range rows {
		if text := value(row); len(text) > width {
			width = max(width, min(canvas.Width(text), limit))
		}
	}
	return width
}
