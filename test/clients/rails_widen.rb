# Keeps a connection open across a widening, for t/widen/runbook.pl.

require "active_record"

ActiveRecord::Base.establish_connection(adapter: "postgresql")

class Order < ActiveRecord::Base; end

def attempt(name)
  puts "#{name} #{yield}"
rescue StandardError => e
  puts "#{name} #{e.class}"
end

Order.find(1)
Order.where(id: 1).to_a
PG.connect.exec("SELECT seqlocal.widen('orders_id_seq'); SELECT setval('orders_id_seq', 3000000000)")

attempt("outside") { Order.find(1).id }
2.times { attempt("inside") { Order.transaction { Order.where(id: 1).to_a.first.id } } }
attempt("large") { Order.create!.id }
Order.reset_column_information
attempt("reloaded") { Order.find(Order.create!.id).id }
